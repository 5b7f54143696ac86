-- Deletes what a scope and those below it hold. Returns the changes, or false if there are too many to list, in
-- which case a chore does the deleting.

local mutations = require('mutations')
local variables = require('variables')

local DELETE = 5
local MOST_LISTED, MOST_BYTES = 1000, 2 * 1024 * 1024 -- so that the event fits a reply, whatever the limits are

return function(scope, later)
  local low, high = '[' .. scope, '(' .. string.sub(scope, 1, -2) .. '\2'
  local keys = variables.keys(low, high, MOST_LISTED + 1) or error({ 'STATE_LOST' })
  local found, room = {}, MOST_BYTES
  for i, key in ipairs(keys) do
    found[i] = { variables.by_key(key) }
    room = room - #key - math.min(found[i][1].size, #found[i][1].text)
    if i > MOST_LISTED or room < 0 then
      later[#later + 1] = { 'close', low, high }
      return false
    end
  end
  local changes = {}
  for i, variable in ipairs(found) do
    local record, place, name = unpack(variable)
    changes[i] = { DELETE, place.scope, name, record.revision, '', mutations.retire(record), 0 }
    variables.store(place, name, record, false)
  end
  return changes
end
