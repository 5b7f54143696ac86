-- Turning an array or object from the JSON that a Set left into lines, when it first grows or, if it is large,
-- when a part of it is first read.
--
-- Only the sidecar can parse it. So the command that needs it goes unanswered, the batch's reply carries the values as
-- {scope, name, revision, JSON}, and the sidecar sends this command first. Meanwhile a lease keeps other writers off.
--
-- Command  {6, state token, list of {scope, name, revision, text, kind, size, count, parts}}
-- Outcome  {0}

local execution = require('execution')
local run = require('run')
local variables = require('variables')

local LEASE, LEASE_MS, ROOM = 'split', 1000, 2 * 1024 * 1024

local split = {}

-- Asks for the variable {record, place, name}, and for as many more as fit of the `others` that `needs` picks.
-- `needs` gives an item's scope, name and whether it is local.
function split.ask(variable, others, needs)
  local asked, seen, room = {}, {}, ROOM
  local function add(record, place, name)
    local key = place.scope .. '\0' .. name
    if record and variables.unsplit_kind(record) and not seen[key] and (room >= record.size or #asked == 0) then
      asked[#asked + 1] = { place.scope, name, record.revision, variables.whole(record) }
      seen[key], room = true, room - record.size
    end
  end
  add(unpack(variable))
  for _, other in ipairs(others) do
    local scope, name, only_here = needs(other)
    if scope then
      local record, place = variables.find(scope, name, only_here)
      add(record, place, name)
    end
  end
  local h = execution.head
  if h.lease_until <= run.now then h.lease, h.lease_until, execution.changed = LEASE, run.now + LEASE_MS, true end
  execution.to_split = asked
end

function split.store(command)
  if not (execution.live and execution.descends_from(command[2])) then return { 0 } end
  for _, item in ipairs(command[3]) do
    local old, place = variables.find(item[1], item[2], true)
    if old and old.revision == item[3] and variables.unsplit_kind(old) then
      local new, chore = require('lines').install(item, 4, old.revision, old.node)
      variables.free(old)
      variables.store(place, item[2], old, new)
      if chore then require('chores').add({ chore }) end
    end
  end
  if execution.head.lease == LEASE then execution.head.lease_until = 0 end
  execution.changed = true
  return { 0 }
end

return split
