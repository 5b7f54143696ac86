-- The single write path: mutations, closing a scope and lifecycle events, with retries, receipts and guards.
--
-- Command  {1, state token, must exist, client, sequence, lowest unanswered, resent after, node, caller,
--           idempotency key, trace ids, mutations, receipt, particulars, evaluation, scope}
-- Outcome  {0, revision, results, memo, replayed}; nothing while it waits for the lease or a split

local execution = require('execution')
local history = require('history')
local mutations = require('mutations')
local retries = require('retries')
local run = require('run')
local stage = require('stage')

local APPEND, MERGE = 3, 4
local RECEIPT_OVERHEAD = 48
local CONFLICT = { 'CONFLICT' }

-- The first outcome under this idempotency key. A receipt is {digest of the key, of the request without its operands,
-- of the whole request, first wins}.
local function replay(receipt)
  local packed = stage.get('r' .. receipt[1])
  if not packed then return nil end
  local shape, whole, outcome = cmsgpack.unpack(packed)
  if shape ~= receipt[2] or (whole ~= receipt[3] and not receipt[4]) then return { 'IDEMPOTENCY_KEY_REUSED' } end
  outcome[5] = true
  return outcome
end

local function keep_receipt(receipt, outcome)
  local h, packed = execution.head, cmsgpack.pack(receipt[2], receipt[3], outcome)
  stage.put('r' .. receipt[1], packed)
  h.size = h.size + #packed + RECEIPT_OVERHEAD
end

-- Stages the call, or raises a refusal. Returns the outcome, the changes and the chores.
local function prepare(command, particulars, evaluation)
  local h = execution.head
  local size, later = h.size, mutations.begin(command[8])
  local results, changes = mutations.run(command[12])
  if particulars and particulars.closed_scope then
    changes = require('close_scope')(particulars.closed_scope, later)
    particulars.unlisted, changes = not changes, changes or {}
  end
  local outcome = { 0, h.revision + 1, results, evaluation and evaluation.memo or '', false }
  if command[13] then keep_receipt(command[13], outcome) end
  -- Whatever adds no value is let through, receipt and all, so that a full execution can be emptied or ended.
  local new_size = h.size + (later.bytes or 0)
  if new_size > run.max_execution_bytes and new_size > size and mutations.any_adds(command[12]) then
    error({ 'LIMIT_EXCEEDED', 'max_execution_bytes', new_size })
  end
  return outcome, changes, later
end

local function commit(command, particulars, evaluation)
  local h = execution.head
  local size, variables = h.size, h.variables
  local mark = stage.mark()
  local ok, outcome, changes, later = pcall(prepare, command, particulars, evaluation)
  if not ok then
    stage.rollback(mark)
    h.size, h.variables = size, variables
    return type(outcome) == 'table' and outcome[1] and outcome or error(outcome)
  end
  execution.advance(evaluation and evaluation.started_us)
  if later[1] then require('chores').add(later) end
  local node, caller, key, trace_ids = command[8], command[9], command[10], command[11]
  history.add({ h.revision, run.microseconds, node, caller, key, trace_ids, changes, command[16], particulars })
  return outcome
end

local function decide(command)
  local receipt, particulars, evaluation = command[13], command[14], command[15]
  local outcome = receipt and replay(receipt)
  if outcome then return outcome end
  if evaluation then
    outcome = require('guards').verdict(evaluation, CONFLICT)
    if outcome then return outcome end
  end
  if particulars and particulars.lifecycle then
    command[13] = nil -- the outcome describes the execution after the event, so its receipt must wait
    outcome = require('lifecycle').record(command, commit)
    if receipt and outcome[1] == 0 and not outcome[5] and not outcome[6] and execution.live then keep_receipt(receipt, outcome) end
    return outcome
  end
  return run.full and { 'STORE_FULL' } or commit(command, particulars, evaluation)
end

local function growing(mutation)
  return (mutation[1] == APPEND or mutation[1] == MERGE) and mutation[2], mutation[4], mutation[3]
end

return function(command)
  local particulars, evaluation = command[14], command[15]
  local outcome = particulars and particulars.lifecycle and require('lifecycle').repeated(particulars)
  if outcome then return outcome end
  if retries.outlived(command[4], command[5], command[7]) then return { 'OUTCOME_UNKNOWN' } end
  outcome = execution.refusal(command, false, command[17])
  if outcome then
    if command[7] > 0 then retries.note(command[4], command[5]) end
    return outcome
  end
  if execution.is_leased_against(evaluation and evaluation.lease) then return nil end
  if particulars and particulars.closed_scope then execution.save() end

  local client, sequence = command[4], command[5]
  outcome = retries.settled(client, sequence, command[6], command[7])
  if not outcome then
    outcome = decide(command)
    if outcome[1] == 'UNSPLIT' then return require('split').ask(outcome[2], command[12], growing) end
    if execution.live and outcome ~= CONFLICT then retries.keep(client, sequence, outcome) end
    if not execution.live and (outcome[1] == 0 or command[7] > 0) then retries.note(client, sequence) end
  end
  if execution.live then
    if outcome[1] == 0 then execution.renew() end
    if evaluation and execution.head.lease_until > 0 then execution.head.lease_until, execution.changed = 0, true end
  end
  return outcome
end
