-- Reads history, as an observer, as much as fits one step.
--
-- Command  {3, state token, must exist, after, up to, newest first, watch}; the two revisions may be nil
-- Outcome  {0, revision, state, oldest revision kept, changed µs, expires at, milliseconds until then, events}
--
-- A watch also asks to be woken by the next events, for some seconds.

local execution = require('execution')
local kept = require('kept_events')
local run = require('run')

local ROOM, MOST = 1024 * 1024, 1000
local PER_CHANGE = 300 -- what unpacking a change costs, in bytes of room
local WATCH_LEASE = 10 * 1000

local function register_watch(h)
  if h.state >= execution.COMPLETED or h.watched_until > run.now + WATCH_LEASE - 1000 then return end
  h.watched_until = run.now + WATCH_LEASE
  if execution.live then
    execution.changed = true
  else
    h.expires_at = h.watched_until
    execution.save_marker()
  end
end

return function(command)
  local after, up_to, newest_first, watch = command[4], command[5], command[6], command[7]
  local h = execution.head
  local refusal = execution.refusal(command, true, command[8])
  if refusal then return refusal end
  execution.save()
  if not execution.descends_from(command[2]) then return { 'STATE_LOST' } end
  if watch then register_watch(h) end

  local oldest, events = kept.oldest(h), {}
  -- Past keep_history, what is left is there only for the watches that were open.
  if h.state == execution.COMPLETED and not watch and run.microseconds >= h.changed_us + h.keep_history * 1000 then
    oldest = h.revision + 1
  end
  local first = math.max(oldest, after and after + 1 or watch and h.revision + 1 or 1)
  local last = math.min(h.revision, up_to or h.revision)
  local room, lost = ROOM, false
  local start, direction = first - oldest, 1
  if newest_first then start, direction = last - oldest, -1 end
  kept.walk(start, math.min(last - first + 1, MOST), direction, function(entry)
    local packed = kept.event_of(entry)
    lost = not packed
    if lost then return true end
    local event = cmsgpack.unpack(packed)
    events[#events + 1], room = event, room - #packed - PER_CHANGE * #event[7]
    return room <= 0
  end)
  if lost then return { 'STATE_LOST' } end
  run.spent = run.spent + 6 * #events + (ROOM - room) / 100
  return { 0, h.revision, h.state, oldest, h.changed_us, h.expires_at, h.expires_at - run.now, events }
end
