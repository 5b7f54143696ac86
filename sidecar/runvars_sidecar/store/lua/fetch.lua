-- Reads variables by name and by ranges of keys, as much as fits one step.
--
-- Command  {2, state token, must exist, observer, wants, ranges, lease, lease milliseconds}
--   want   {scope, local, name, an object's \n "key" \t, first line, line to stop at}; the last three may be nil
--   range  {low, high, count}, with the bounds of ZRANGEBYLEX
-- Outcome  {0, revision, state, started µs, workflow, found, listed}; nothing while it waits for the lease or a split
--   found  for a first part of the wants: false, or {scopes out, revision, value, next line or false}
--   listed for each range, a list of {key, revision, value}, with both false where there was no room

local execution = require('execution')
local run = require('run')
local variables = require('variables')

local ROOM, SMALL = 2.25 * 1024 * 1024, 4096
local LOOKUP = 600 -- what looking in one scope costs, in bytes of room

local room

local function narrowed(record, want)
  local lines, lead, first = require('lines'), want[4], want[5]
  if lead and record.kind == '{' then
    local value = lines.member(record, lead)
    room = room - #lead - #(value or '')
    return value and { '{', lead, value } or '{', false
  elseif lead and not first then
    return '[', false
  end
  local stop = math.min(want[6] or record.count, record.count)
  local text, next_line
  text, next_line, room = lines.read(record, first or 0, stop, room)
  return text, next_line < stop and next_line
end

local function narrowing(want)
  return (want[4] or want[5]) and want[1], want[3], want[2]
end

local function by_name(wants)
  local found, stop_at = {}, run.spent + 2 * run.BUDGET
  for i = 1, #wants do
    local want = wants[i]
    local record, place, distance = variables.find(want[1], want[3], want[2])
    if not record then
      found[i] = false
    elseif record.kind ~= '' and (want[4] or want[5] or record.size > SMALL) then
      found[i] = { distance, record.revision, narrowed(record, want) }
    elseif (want[4] or want[5]) and record.size > SMALL and variables.unsplit_kind(record) then
      return require('split').ask({ record, place, want[3] }, wants, narrowing)
    else
      found[i], room = { distance, record.revision, variables.whole(record), false }, room - record.size
    end
    room = room - LOOKUP * (distance + 1)
    if room <= 0 or run.spent > stop_at then break end
  end
  return found
end

local function by_range(range)
  local keys = variables.keys(range[1], range[2], range[3])
  if not keys then return nil end
  local listed = {}
  for i, key in ipairs(keys) do
    local record = room > 0 and variables.by_key(key)
    room = room - #key - LOOKUP - (record and record.size or 0)
    if record and room > 0 then
      listed[i] = { key, record.revision, variables.whole(record) }
    else
      listed[i] = { key, false, false }
    end
  end
  return listed
end

return function(command)
  local observer, ranges, lease = command[4], command[6], command[7]
  local refusal = execution.refusal(command, observer, command[9])
  if refusal then return refusal end
  local h = execution.head
  if not execution.live then return { 0, h.revision, h.state, run.microseconds, h.workflow, {}, {} } end
  if lease then
    if execution.is_leased_against(lease) then return nil end
    h.lease, h.lease_until, execution.changed = lease, run.now + command[8], true
  end
  if not observer then execution.renew() end

  room = ROOM
  local found, listed = by_name(command[5]), {}
  if not found then return nil end
  for i = 1, #ranges do
    execution.save()
    listed[i] = by_range(ranges[i])
    if not listed[i] then return { 'STATE_LOST' } end
  end
  run.spent = run.spent + (ROOM - room) / 200
  return { 0, h.revision, h.state, h.started_us, h.workflow, found, listed }
end
