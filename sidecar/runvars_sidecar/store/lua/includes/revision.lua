-- Makes one revision out of a Write: its mutations or the closing of a scope, its receipt and its event.

local executions = require('execution')
local history = require('history')
local mutations = require('mutations')
local run = require('run')
local transactions = require('transaction')

-- The large values of an outcome stay for as long as a repeat of the call can be answered with them, if there is room.
local function keep_result(transaction, stored, queue)
  if string.byte(stored) == FORM.REFERENCE then require('retention').keep_too(transaction, queue, stored) end
end

local function keep_taken(transaction, command, results)
  if transaction.taken_bytes > command.room_in_reply then
    error({ OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'reply', size = transaction.taken_bytes } })
  end
  for _, result in ipairs(results) do
    keep_result(transaction, result[RESULT.TAKEN] or '', 'taken')
    if command.receipt then keep_result(transaction, result[RESULT.TAKEN] or '', 'replay') end
  end
end

-- Stages all but the event, or raises a refusal. Returns the outcome and the changes.
local function prepare(transaction, command, receipt, starts)
  local evaluation, size_before = command.evaluation, transaction.size
  local results, changes = mutations.run(transaction, command.scope, command.mutations, starts)
  if transaction.asked or transaction.questions then return end
  if command.closes_scope then changes = require('close_scope').run(transaction, command.scope) end
  local outcome = { OUTCOME.WRITTEN, transaction.revision, false, results, evaluation and evaluation.memo }
  if transaction.has_secrets or evaluation and evaluation.reads_secrets then
    outcome[WRITTEN.MEMO], outcome[WRITTEN.SECRECY] = outcome[WRITTEN.MEMO] or {}, SECRECY.SECRET
  end
  if evaluation then
    for _, stored in ipairs(evaluation.memo) do
      keep_result(transaction, stored, receipt and 'replay' or 'resend')
    end
  end
  if transaction.taken_bytes then keep_taken(transaction, command, results) end
  if receipt then require('receipts').keep(transaction, receipt, outcome) end
  -- Whatever adds no value is let through, receipt and all, so that a full execution can be emptied or ended.
  local size = transaction.size + (transaction.promised_bytes or 0)
  if size > run.max_execution_bytes and size > size_before and command.adds then
    error({ OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'max_execution_bytes', size = size } })
  end
  return outcome, changes
end

-- Returns the outcome, or nil and a status. `extras` are the event's, if it has any.
return function(execution, command, receipt, extras)
  local starts = #command.mutations > 1 and mutations.shortcuts(execution, command.scope, command.mutations)
  local transaction = transactions.begin(execution, command.node)
  local ok, outcome, changes = pcall(prepare, transaction, command, receipt, starts)
  if not ok and (type(outcome) ~= 'table' or outcome.err) then error(outcome) end
  if transaction.asked then return nil, require('splitting').wait_for_the_sidecar(transaction) end
  if transaction.questions then return nil, require('sealing').ask(transaction, command.mutations) end
  if not ok then return outcome end
  if command.closes_scope or transaction.continued or command.reason or command.identity then
    extras = extras or {}
    extras.reason, extras.identity = extras.reason or command.reason, command.identity
    extras.closes_scope, extras.continued = command.closes_scope, transaction.continued
  end
  if run.full and not command.lifecycle then
    require('deferred').add(transaction, { task = 'trim', all_old_values = true })
  end
  local entry, bytes_elsewhere = history.entry(transaction, {
    transaction.revision, run.microseconds, command.node, command.caller, command.idempotency_key, command.trace_ids,
    command.scope, changes, extras
  })
  if command.key and command.key ~= execution.head.keys then require('sealing').note_key(execution, command.key) end
  executions.advance(execution, command.evaluation and command.evaluation.started_us)
  transactions.commit(transaction)
  history.add(execution, entry, bytes_elsewhere)
  return outcome
end
