-- Import: adds a part of an execution that comes from elsewhere to a temporary copy, and may finish the copy.
-- A scan may bring a field twice, so whatever is counted is skipped if it is there already.

local executions = require('execution')
local history = require('history')
local pieces = require('pieces')
local receipts = require('receipts')
local recent = require('recent')
local records = require('records')
local resends = require('resends')
local retention = require('retention')
local run = require('run')
local transactions = require('transaction')

local function keep_all(transaction, queue, list)
  for _, stored in ipairs(list or {}) do
    if records.referenced(stored) then retention.keep_too(transaction, queue, stored) end
  end
end

-- Lua packs an empty map as a list, and a list with a gap as a map, so what is absent is taken off the end.
local function packable(outcome)
  if outcome[1] == OUTCOME.WRITTEN then
    outcome[WRITTEN.SKIPPED] = nil
  elseif not next(outcome[REFUSED.DETAILS]) then
    outcome[REFUSED.DETAILS] = nil
  end
  return outcome
end

-- Has history hold the pieces of some changes, unless something else does. Returns the size of their stored values.
local function keep_values(transaction, changes)
  local size = 0
  for _, change in ipairs(changes) do
    for _, shown in ipairs({ change[CHANGE.VALUE], change[CHANGE.PREVIOUS] }) do
      local stored = string.sub(shown, 1, 1) == FORM.PARTIAL and string.sub(shown, 2) or shown
      local _, id = records.referenced(stored)
      if id and not transactions.get(transaction, id .. 'n') then keep_all(transaction, 'past', { stored }) end
      size = size + #shown
    end
  end
  return size
end

local function add_continuation(transaction, more)
  local changes, is_last = unpack(more.continuation)
  transaction.revision = more.revision
  keep_values(transaction, changes)
  require('event_parts').keep_continuation(transaction, more.time_us, more.number, changes, is_last)
end

-- Builds variables by the mutations that a caller could have made, under the same limits.
local function add_edits(transaction, edits)
  transaction.keeps_containers = true
  for _, edit in ipairs(edits) do
    transaction.revision, transaction.node, transaction.wrote_a_secret = edit.revision, edit.node, nil
    require('mutations').run(transaction, edit.scope, { edit.mutation })
  end
  if #edits > 0 and transaction.size > run.max_execution_bytes then
    error({ OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'max_execution_bytes', size = transaction.size } })
  end
end

local function add_events(execution, events)
  for _, event in ipairs(events) do
    local transaction = transactions.begin(execution)
    if not next(event[EVENT.EXTRAS]) then event[EVENT.EXTRAS] = nil end
    transaction.revision = event[EVENT.REVISION]
    transaction.value_bytes = keep_values(transaction, event[EVENT.CHANGES])
    local entry, bytes_elsewhere = history.entry(transaction, event)
    transactions.commit(transaction)
    history.add(execution, entry, bytes_elsewhere)
    execution.head.revision = transaction.revision
  end
end

local function add_members(transaction, more)
  local record = transactions.get(transaction, more.field)
  record = type(record) == 'string' and records.decode(record) or records.copy(record)
  local in_pieces = record.in_pieces
  if transaction.unindexed then require('key_index').follow(transaction, record) end
  require('splitting').add_runs(transaction, record, more.runs)
  transaction.writes[more.field] = record
  if record.in_pieces > in_pieces then pieces.count_in_variables(transaction, record.in_pieces - in_pieces) end
end

local function add_state(transaction, command)
  for _, variable in ipairs(command.variables) do
    if not transactions.get(transaction, variable.field) then
      local record = variable.record
      if record.in_pieces > 0 then
        pieces.hold(transaction, record.text)
        pieces.count_in_variables(transaction, record.in_pieces)
      end
      transaction.writes[variable.field] = record
    end
  end
  for _, more in ipairs(command.members) do
    add_members(transaction, more)
  end
  for _, kept in ipairs(command.receipts) do
    if not transactions.get(transaction, 'r' .. kept.receipt.key) then
      receipts.keep(transaction, kept.receipt, packable(kept.outcome))
      transaction.size = transaction.size - kept.size_before
      keep_all(transaction, 'replay', kept.outcome[WRITTEN.MEMO])
      for _, result in ipairs(kept.outcome[WRITTEN.RESULTS]) do
        keep_all(transaction, 'replay', { result[RESULT.TAKEN] })
      end
    end
  end
  for _, key in ipairs(command.names) do
    transaction.names = transaction.names or {}
    transaction.names[key] = true
  end
end

local function add_resends(execution, transaction, list)
  for _, resend in ipairs(list) do
    if not resends.settled(execution, resend) then
      resends.keep(execution, resend, packable(resend.outcome))
      if resend.outcome[1] == OUTCOME.WRITTEN then keep_all(transaction, 'resend', resend.outcome[WRITTEN.MEMO]) end
    end
  end
end

local function set_head(execution, fields)
  for name, value in pairs(fields or {}) do
    execution.head[name] = value
  end
  execution.changed = true
end

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  if execution.respellings == true and execution.live then return require('sealing').refusal(execution) end
  if run.full and command.edits then return { OUTCOME.REFUSED, 'STORE_FULL' } end
  -- A copy that has expired half-way, or lost a part in a failover, must not be carried on with.
  local parts = execution.live and tonumber(recent.get(execution, 'parts')) or 0
  if parts ~= command.part then return { OUTCOME.REFUSED, 'STATE_LOST' } end
  recent.put(execution, 'parts', command.ends and 'all' or tostring(parts + 1), LIFETIME.COPY, true)
  if command.key then require('sealing').note_key(execution, command.key) end
  execution.live = true
  set_head(execution, command.begins)
  -- A watch can't register with an execution until it has been migrated, so the first changes after that wake any.
  execution.head.watched_until = run.now + LIFETIME.WATCH
  for field, text in pairs(command.fields) do
    execution.writes[field] = text
  end
  local transaction = transactions.begin(execution)
  if command.edits then
    local ok, refusal = pcall(add_edits, transaction, command.edits)
    if not ok then return transactions.refusal_in(refusal) end
  end
  add_state(transaction, command)
  add_resends(execution, transaction, command.resends)
  transactions.commit(transaction)
  add_events(execution, command.events)
  transaction = transactions.begin(execution)
  for _, more in ipairs(command.continuations or {}) do
    add_continuation(transaction, more)
  end
  local ending = command.ends
  if ending then
    for _, work in ipairs(ending.deferred) do
      require('deferred').add(transaction, work)
    end
  end
  transactions.commit(transaction)
  if ending then
    executions.save(execution)
    set_head(execution, ending.head)
    if not ending.live then
      executions.finish(execution, math.huge)
      executions.save_marker(execution)
    end
  end
  run.spent = run.spent + run.BUDGET
  return { OUTCOME.DONE }
end
