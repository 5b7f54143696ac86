-- What each operation does. model/operations.py has the rest of what there is to know about one.
--
-- An operation takes the transaction, the Mutation (encoded.py), the record of what is at its path or false, and its
-- site (paths.lua) if it has one. It returns the new record or false, and the stored values that history shows as its
-- value and as the previous one. Then come, where they apply, a container's length before the change, an increment's
-- total, an array's growth unless that is 1, and the stored value that the caller is given.

local records = require('records')
local run = require('run')

local find = string.find

-- Lets go of a record that is being replaced, and returns the stored value that history shows for it.
-- While Redis is full that is nothing, and revision.lua has the old values dropped, so that deleting makes room.
local function retire(transaction, old)
  if not old then return '' end
  local stored = old.kind == '' and old.in_pieces == 0 and old.text or require('retiring')(transaction, old)
  return run.full and FORM.NOT_KEPT or stored
end

local function set(transaction, mutation, old)
  local previous, value = retire(transaction, old), mutation.value
  local new = records.of_value(value, transaction.revision, transaction.node)
  if new.in_pieces > 0 then require('pieces').hold(transaction, value) end
  return new, value, previous
end

-- The sidecar has worked it out (counters.py), from a value that mutations.lua checks. It is '' if out of range.
local function sealed_total(before, _, sum)
  local expected, total = unpack(sum)
  return total ~= '' and total or before ~= (expected == '' and '0' or expected) and '0'
end

local function increment(transaction, mutation, old, site)
  local before, by, sum = old and old.text or '0', mutation.value, mutation.sum
  local total
  if #before <= 15 and #by <= 15 and not find(before, '[^-%d]') and not find(by, '[^-%d]') and before ~= '' then
    total = string.format('%d', before + by)
  else
    local steps = site and site.steps
    if old and not find(records.first_character(old), '[-%d]') then error(records.mismatch(old, mutation, steps)) end
    -- A number that is long enough to be a piece has too many digits.
    total = not (old and old.in_pieces > 0) and (sum and sealed_total or require('decimal'))(before, by, sum)
      or error({ OUTCOME.REFUSED, 'NUMBER_OUT_OF_RANGE', { name = mutation.name, path = steps } })
    run.spent = run.spent + 10 + #total / 10
  end
  local new = records.new(transaction.revision, #total, 0, 0, 0, transaction.node, '', total)
  return new, by, old and before or '', 0, total
end

-- `apply`, and the kind of container that it works `within`, if it does.
local operations = {
  [OPERATION.SET] = { apply = set },
  [OPERATION.INCREMENT] = { apply = increment },
  [OPERATION.DELETE] = { apply = function(transaction, _, old) return false, '', retire(transaction, old) end },
}

-- The others are loaded when they are first used.
return setmetatable(operations, {
  __index = function(_, code)
    if code == OPERATION.MERGE then
      operations[code] = { apply = require('merging').merge, within = '{' }
    else
      operations[code] = { apply = require('arrays')[code] or error('there is no operation ' .. code), within = '[' }
    end
    return operations[code]
  end
})
