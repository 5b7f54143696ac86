-- What each operation does. model/operations.py has the rest of what there is to know about one.
--
-- An operation takes the transaction, the Mutation (encoded.py), the variable's record or false, and its place. It
-- returns the new record or false, the stored values that history shows as its value and as the previous one, and
-- then a container's length before the change and an increment's total, where those apply.

local records = require('records')
local run = require('run')

local find = string.find

-- Lets go of a record that is being replaced, and returns the stored value that history shows for it.
local function retire(transaction, old)
  if not old then return '' end
  if old.kind == '' and old.in_pieces == 0 and not run.full then return old.text end
  return require('retiring')(transaction, old)
end

local function set(transaction, mutation, old)
  local previous, value = retire(transaction, old), mutation.value
  if mutation.container or value == '[]' or value == '{}' then
    return require('growth').set(transaction, mutation), value, previous
  end
  local new = records.of_value(value, transaction.revision, transaction.node)
  if new.in_pieces > 0 then require('pieces').hold(transaction, value) end
  return new, value, previous
end

local function increment(transaction, mutation, old)
  local before, by = old and old.text or '0', mutation.value
  local total
  if #before <= 15 and #by <= 15 and not find(before, '[^-%d]') and not find(by, '[^-%d]') and before ~= '' then
    total = string.format('%d', before + by)
  else
    if old and not find(records.first_character(old), '[-%d]') then error(records.mismatch(old, mutation)) end
    -- A number that is long enough to be a piece has too many digits.
    total = not (old and old.in_pieces > 0) and require('decimal')(before, by)
      or error({ OUTCOME.REFUSED, 'NUMBER_OUT_OF_RANGE', { name = mutation.name } })
    run.spent = run.spent + 10 + #total / 10
  end
  local new = records.new(transaction.revision, #total, 0, 0, 0, transaction.node, '', total)
  return new, by, old and before or '', 0, total
end

return {
  [OPERATION.SET] = set,
  [OPERATION.INCREMENT] = increment,
  [OPERATION.APPEND] = function(...) return require('growth').append(...) end,
  [OPERATION.MERGE] = function(...) return require('growth').merge(...) end,
  [OPERATION.DELETE] = function(transaction, _, old) return false, '', retire(transaction, old) end,
}
