-- Runs a call's mutations in order, in its transaction. A refusal is raised as an error.

local OPERATIONS = require('operations')
local variables = require('variables')

local find, store = variables.find, variables.store
local MANY_LOOKUPS = 200

-- Where the search for each name may begin, if there are so many to look for that this is worth finding out.
local function shortcuts(execution, scope, list)
  if #list * select(2, string.gsub(scope, '\1', '')) < MANY_LOOKUPS then return nil end
  local names = {}
  for _, mutation in ipairs(list) do
    if not mutation.where then names[#names + 1] = mutation.name end
  end
  if #names == 0 then return nil end
  require('execution').save(execution)
  return require('nearest')(execution, variables.place_of(scope), names)
end

-- Finds the variable of a mutation that does not simply look outward from the caller.
local function find_elsewhere(transaction, caller, mutation, starts)
  local name, where = mutation.name, mutation.where
  if where == WHERE.LOCAL then
    local place = mutation.below and variables.place_of(caller.scope .. mutation.below) or caller
    return find(transaction, place, name, true)
  end
  local place, skipped = caller, 0
  if where == WHERE.RUN then
    place, skipped = variables.place_of(''), select(2, string.gsub(caller.scope, '\1', ''))
  elseif starts and starts[name] then
    place, skipped = unpack(starts[name])
  end
  local record, distance
  record, place, distance = find(transaction, place, name)
  if starts then starts[name] = { place, skipped + distance } end
  return record, place, skipped + distance
end

local mutations = { shortcuts = shortcuts }

-- Returns each one's Result (outcomes.py) and Change (events.py). `starts` is what `shortcuts` gave.
function mutations.run(transaction, scope, list, starts)
  if #list == 0 then return {}, {} end
  local caller, results, changes = variables.place_of(scope), { false }, { false } -- with room for one
  for i = 1, #list do
    local mutation = list[i]
    local operation, name = mutation.operation, mutation.name
    local apply = OPERATIONS[operation] or error('there is no operation ' .. operation)
    local old, place, distance
    if starts or mutation.where then
      old, place, distance = find_elsewhere(transaction, caller, mutation, starts)
    else
      old, place, distance = find(transaction, caller, name)
    end
    local old_revision = old and old.revision or 0
    if mutation.if_revision and mutation.if_revision ~= old_revision then
      error({ OUTCOME.REFUSED, 'REVISION_MISMATCH', { name = name, revision = old_revision } })
    end
    local new, value, previous, length_before, total = apply(transaction, mutation, old, place)
    if old or new then store(transaction, place, name, old, new) end
    if starts and new and place == caller then starts[name] = { caller, 0 } end
    transaction.value_bytes = transaction.value_bytes + #value + #previous
    results[i] = { distance, old and old.node, length_before, total }
    if mutation.below then length_before, total = length_before or 0, total or '' end
    changes[i] = { operation, distance, name, old_revision, value, previous, length_before, total, mutation.below }
  end
  return results, changes
end

return mutations
