-- The history list: one event for each revision from the head's `oldest` on.
--
-- An event is msgpack {revision, microseconds, node, caller, idempotency key, trace ids, changes, particulars}.
-- events.py gives the shapes of the last two.

local run = require('run')
local stage = require('stage')

local call = redis.call
local ENTRY_OVERHEAD = 8
local VALUE, PREVIOUS = 5, 6

local history = {}
local key, unsaved, unsaved_bytes

function history.open(history_key)
  key, unsaved, unsaved_bytes = history_key, {}, 0
end

function history.add(event)
  local packed = cmsgpack.pack(event)
  if #packed > run.max_history_bytes / 2 then
    for _, change in ipairs(event[7]) do
      change[VALUE], change[PREVIOUS] = false, false
    end
    packed = cmsgpack.pack(event)
  end
  unsaved[#unsaved + 1] = packed
  unsaved_bytes = unsaved_bytes + #packed + ENTRY_OVERHEAD
  run.spent = run.spent + 8 + #packed / 100
end

-- Calls `visit` on up to `count` entries from the index `first` on, going up or down, until it returns true.
-- Sizes are not known before the entries are fetched, so the steps start small.
function history.walk(first, count, direction, visit)
  local step = 4
  while count > 0 do
    step = math.min(step * 2, 512, count)
    local low = direction > 0 and first or first - step + 1
    local entries = call('LRANGE', key, low, low + step - 1)
    for i = 1, #entries do
      if visit(entries[direction > 0 and i or #entries + 1 - i]) then return end
    end
    first, count = first + step * direction, count - step
  end
end

-- Drops a little more than it must, so that it runs seldom, and never the newest event.
local function trim(h)
  local goal, dropped = run.max_history_bytes * 0.995, 0
  history.walk(0, h.revision - h.oldest, 1, function(entry)
    h.history_bytes, dropped = h.history_bytes - #entry - ENTRY_OVERHEAD, dropped + 1
    return h.history_bytes <= goal
  end)
  call('LTRIM', key, dropped, -1)
  h.oldest, run.spent = h.oldest + dropped, run.spent + dropped / 2
end

-- Returns whether there were new events.
function history.save(h, expires_at)
  if #unsaved == 0 then return false end
  local length = stage.call_with_all('RPUSH', key, unsaved)
  if length ~= h.revision - h.oldest + 1 then
    -- The list was lost or replaced behind our back, so only the new events can be trusted.
    call('LTRIM', key, -#unsaved, -1)
    length, h.oldest, h.history_bytes = #unsaved, h.revision - #unsaved + 1, 0
  end
  if length == #unsaved then call('PEXPIREAT', key, expires_at) end
  h.history_bytes = h.history_bytes + unsaved_bytes
  unsaved, unsaved_bytes = {}, 0
  if h.history_bytes > run.max_history_bytes then trim(h) end
  return true
end

-- The oldest revision that can be read, once all is saved.
function history.oldest(h)
  return call('LLEN', key) == h.revision - h.oldest + 1 and h.oldest or h.revision + 1
end

-- When a revision was made, if its event is kept.
function history.time_of(h, revision)
  if revision > h.revision - #unsaved then return run.microseconds end
  local entry = revision >= h.oldest and call('LINDEX', key, revision - h.oldest)
  if not entry then return nil end
  run.spent = run.spent + 8 + #entry / 200
  local event = cmsgpack.unpack(entry)
  return event[1] == revision and event[2] or nil
end

return history
