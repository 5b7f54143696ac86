-- Lua has no rollback, so every change is made in a transaction, which touches nothing else until it commits.
-- Committing hands its writes to the execution, which sends those of a whole batch to Redis at once (flush.lua).
--
-- A `view` is a transaction or an execution. Its `writes` map a field to a string, to a variable's record, which is
-- never changed in place, or to false for a deletion. A field that starts with # is in the values hash, and any other
-- is in the state hash.

local run = require('run')

local byte, call, pairs = string.byte, redis.call, pairs

-- In place of a write, it takes back that of an earlier transaction, for a field that is not in Redis yet.
local NEVER_MIND = {}

local transactions = { NEVER_MIND = NEVER_MIND }

function transactions.begin(execution, node)
  local head = execution.head
  return {
    execution = execution,
    writes = {},
    size = head.size,
    variables = head.variables,
    serial = head.serial,
    revision = head.revision + 1,
    node = node,
    value_bytes = 0, -- of the values that its event shows
    -- These come on first use: `names` (variables.lua), `ledger` and `freed` (pieces.lua), `deferred` (deferred.lua),
    -- `asked` (splitting.lua), `unindexed` (key_index.lua), `pending` (merging.lua), `taken_bytes` (arrays.lua),
    -- `questions` (sealing.lua), `overgrown` (split.lua), and `has_secrets` and `wrote_a_secret` (secrets.lua).
  }
end

function transactions.get(view, field)
  local value = view.writes[field]
  if value ~= nil then return value end
  local execution = view.execution
  value = execution.writes[field]
  if value ~= nil then return value end
  value = execution.cache[field]
  if value ~= nil then return value end
  local key = byte(field) == FORM.VALUES_FIELD and KEY.VALUES or KEY.STATE
  value = call('HGET', KEYS[execution.keys + key], field)
  execution.cache[field] = value
  run.spent = run.spent + (value and 3 + #value / 400 or 3)
  return value
end

-- The refusal that was raised as an error. Any other error is raised again.
function transactions.refusal_in(raised)
  return type(raised) == 'table' and raised[1] and raised or error(raised)
end

-- A number that names no field of this execution yet.
function transactions.serial(transaction)
  transaction.serial = transaction.serial + 1
  return transaction.serial
end

function transactions.commit(transaction)
  local execution = transaction.execution
  local head, writes, count = execution.head, execution.writes, 0
  if transaction.ledger then require('pieces').commit(transaction) end
  if transaction.unindexed then require('key_index').defer(transaction) end
  if transaction.deferred then require('deferred').commit(transaction) end
  for field, value in pairs(transaction.writes) do
    if value == NEVER_MIND then writes[field] = nil else writes[field], count = value, count + 1 end
  end
  if transaction.names then
    local names = execution.names or {}
    for key, present in pairs(transaction.names) do
      names[key], count = present, count + 2
    end
    execution.names = names
  end
  head.size, head.variables, head.serial = transaction.size, transaction.variables, transaction.serial
  execution.changed = true
  run.spent = run.spent + 2 * count
end

return transactions
