-- Events: reads history, as much as fits one step. A watch also asks to be woken by the next events, for some seconds.

local admission = require('admission')
local executions = require('execution')
local kept = require('kept_events')
local run = require('run')

local function register_watch(execution)
  local head = execution.head
  local is_registered = head.watched_until > run.now + LIFETIME.WATCH - 1000
  if run.read_only or head.state >= STATE.COMPLETED or is_registered then return end
  head.watched_until = run.now + LIFETIME.WATCH
  if execution.live then
    execution.changed = true
  else
    head.expires_at = head.watched_until
    executions.save_marker(execution)
  end
end

return function(execution, command)
  local head, is_watch = execution.head, command.watch
  local refusal = admission.refusal(execution, command, true)
  if refusal then return refusal end
  executions.save(execution)
  if not require('tokens').descends_from(execution, command.token) then return { OUTCOME.REFUSED, 'STATE_LOST' } end
  if is_watch then register_watch(execution) end

  local oldest = kept.oldest(execution)
  -- Past keep_history, what is left is there only for the watches that were open.
  if head.state == STATE.COMPLETED and not is_watch then
    if run.microseconds >= head.changed_us + head.keep_history * 1000 then oldest = head.revision + 1 end
  end
  local first = math.max(oldest, command.after and command.after + 1 or is_watch and head.revision + 1 or 1)
  local last = math.min(head.revision, command.up_to or head.revision)
  local events, room, lost = {}, command.room, false
  local start, direction = first - oldest, 1
  if command.newest_first then start, direction = last - oldest, -1 end
  kept.walk(execution, start, math.min(last - first + 1, command.most), direction, function(entry)
    local packed = kept.event_of(execution, entry)
    lost = not packed
    if lost then return true end
    events[#events + 1], room = packed, room - #packed
    return room <= 0
  end)
  if lost then return { OUTCOME.REFUSED, 'STATE_LOST' } end
  local size, expires_in = command.room - room, head.expires_at - run.now
  run.spent = run.spent + 2 * #events + size / 100
  return {
    OUTCOME.EVENT_PAGE, head.revision, head.state, oldest, head.changed_us, head.expires_at, expires_in, events, size,
    #events > 0 and not execution.live or nil
  }
end
