-- Reading and trimming the history list, which history.lua describes.

local history = require('history')
local run = require('run')

local call = redis.call
local kept = {}

-- The revision and size of the large event that an entry stands for, if it does.
local function stands_for(entry)
  if string.byte(entry) ~= 0x93 then return nil, 0 end
  local stub = cmsgpack.unpack(entry)
  return stub[1], stub[3]
end

-- An entry's packed event, or false if Redis has lost it.
function kept.event_of(entry)
  local _, large_key = history.where()
  local revision = stands_for(entry)
  return not revision and entry or call('HGET', large_key, revision)
end

-- Calls `visit` on up to `most` entries from the index `first` on, going up or down, until it returns true.
function kept.walk(first, most, direction, visit)
  local key, step = history.where(), 4
  while most > 0 do
    step = math.min(step * 2, 512, most)
    local low = direction > 0 and first or first - step + 1
    local entries = call('LRANGE', key, low, low + step - 1)
    for i = 1, #entries do
      if visit(entries[direction > 0 and i or #entries + 1 - i]) then return end
    end
    first, most = first + step * direction, most - step
  end
end

-- Drops a little more than it must, so that it runs seldom, and never the newest event.
function kept.trim(h)
  local key, large_key = history.where()
  local goal, dropped = run.max_history_bytes * 0.995, 0
  kept.walk(0, h.revision - h.oldest, 1, function(entry)
    local revision, size = stands_for(entry)
    if revision then call('HDEL', large_key, revision) end
    h.history_bytes, dropped = h.history_bytes - #entry - history.ENTRY_OVERHEAD - size, dropped + 1
    return h.history_bytes <= goal
  end)
  call('LTRIM', key, dropped, -1)
  h.oldest, run.spent = h.oldest + dropped, run.spent + dropped / 2
end

-- The oldest revision that can be read, once all is saved.
function kept.oldest(h)
  return call('LLEN', (history.where())) == h.revision - h.oldest + 1 and h.oldest or h.revision + 1
end

-- When a revision was made, if its event is kept.
function kept.time_of(h, revision)
  local key, _, unsaved = history.where()
  if revision > h.revision - unsaved then return run.microseconds end
  local entry = revision >= h.oldest and call('LINDEX', key, revision - h.oldest)
  if not entry then return nil end
  run.spent = run.spent + 4
  local _, stored_revision, time = cmsgpack.unpack_limit(entry, 2, 1) -- from just past the array's header
  return stored_revision == revision and time or nil
end

return kept
