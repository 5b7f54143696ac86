-- Split: stores as containers the values that splitting.lua asked for, where they are in the stored state.

local paths = require('paths')
local records = require('records')
local run = require('run')
local splitting = require('splitting')
local transactions = require('transaction')
local variables = require('variables')

local function unchanged(_, _, container)
  return container
end

local function split(transaction, item)
  local old, place = variables.find(transaction, variables.place_of(item.scope), item.name, true)
  if not old then return end
  local found, steps = paths.find(transaction, old, item.path)
  if not (found and steps == #item.path and item.containers[splitting.whole(transaction, found)]) then return end
  local site = { mutation = item, place = place }
  local new = paths.edit(transaction, site, old, unchanged, records.first_character(found))
  if new.size > math.max(run.max_variable_bytes, old.size) then transaction.overgrown = true end
  new.revision, new.node, new.secrecy = old.revision, old.node, old.secrecy
  variables.store(transaction, place, item.name, old, new)
end

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  if not (execution.live and require('tokens').descends_from(execution, command.token)) then return { OUTCOME.DONE } end
  local transaction = transactions.begin(execution)
  -- While Redis is full the pieces have not been uploaded, and the call that needs this is refused anyway.
  for _, item in ipairs(run.full and {} or command.values) do
    local ok, refusal = pcall(split, transaction, item)
    if not ok then return transactions.refusal_in(refusal) end
  end
  -- Sealed members take more room. If there is none, the write brings them itself and is judged as a whole.
  local fits = not transaction.overgrown and transaction.size <= math.max(run.max_execution_bytes, execution.head.size)
  if command.key then require('sealing').note_key(execution, command.key) end
  if fits then transactions.commit(transaction) end
  if execution.head.lease == splitting.LEASE then execution.head.lease_until = 0 end
  return { OUTCOME.DONE }
end
