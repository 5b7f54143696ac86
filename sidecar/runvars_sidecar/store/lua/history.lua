-- The history list: one event for each revision from the head's `oldest` on.
--
-- An event is msgpack {revision, microseconds, node, caller, idempotency key, trace ids, changes, scope, particulars},
-- as events.py describes. A large one is kept in a hash under its revision, and the list has only
-- {revision, microseconds, its size}. Every string that enters Lua is hashed, so entries must be cheap to look at.

local run = require('run')
local stage = require('stage')

local call, pack = redis.call, cmsgpack.pack
local ENTRY_OVERHEAD, LARGE = 8, 4096
local VALUE, PREVIOUS = 5, 6

local history = {}
local key, large_key, count, bytes, large
local unsaved = {}

function history.open(history_key, large_events_key)
  key, large_key, count, bytes, large = history_key, large_events_key, 0, 0, nil
end

function history.add(event)
  local entry = pack(event)
  if #entry > run.max_history_bytes / 2 then
    for _, change in ipairs(event[7]) do
      change[VALUE], change[PREVIOUS] = false, false
    end
    entry = pack(event)
  end
  run.spent = run.spent + 8 + #entry / 200
  if #entry > LARGE then
    large, bytes = large or {}, bytes + #entry
    large[#large + 1] = event[1]
    large[#large + 1] = entry
    entry = pack({ event[1], event[2], #entry })
  end
  count, bytes = count + 1, bytes + #entry + ENTRY_OVERHEAD
  unsaved[count] = entry
end

-- The revision and size of the large event that an entry stands for, if it does.
local function stands_for(entry)
  if string.byte(entry) ~= 0x93 then return nil, 0 end
  local stub = cmsgpack.unpack(entry)
  return stub[1], stub[3]
end

-- An entry's packed event, or false if Redis has lost it.
function history.event_of(entry)
  local revision = stands_for(entry)
  return not revision and entry or call('HGET', large_key, revision)
end

-- Calls `visit` on up to `most` entries from the index `first` on, going up or down, until it returns true.
function history.walk(first, most, direction, visit)
  local step = 4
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
local function trim(h)
  local goal, dropped = run.max_history_bytes * 0.995, 0
  history.walk(0, h.revision - h.oldest, 1, function(entry)
    local revision, size = stands_for(entry)
    if revision then call('HDEL', large_key, revision) end
    h.history_bytes, dropped = h.history_bytes - #entry - ENTRY_OVERHEAD - size, dropped + 1
    return h.history_bytes <= goal
  end)
  call('LTRIM', key, dropped, -1)
  h.oldest, run.spent = h.oldest + dropped, run.spent + dropped / 2
end

function history.expire(at)
  call('PEXPIREAT', key, at)
  call('PEXPIREAT', large_key, at)
end

function history.delete()
  call('UNLINK', key, large_key)
end

-- Returns whether there were new events.
function history.save(h, expires_at)
  if count == 0 then return false end
  local length = stage.call_with_all('RPUSH', key, unsaved, count)
  if length ~= h.revision - h.oldest + 1 then
    -- The list was lost or replaced behind our back, so only the new events can be trusted.
    history.delete()
    length, h.oldest, h.history_bytes = stage.call_with_all('RPUSH', key, unsaved, count), h.revision - count + 1, 0
  end
  if large then stage.call_with_all('HSET', large_key, large, #large) end
  h.history_bytes = h.history_bytes + bytes
  if h.history_bytes > run.max_history_bytes then trim(h) end
  if large or length == count then history.expire(expires_at) end
  count, bytes, large = 0, 0, nil
  return true
end

-- The oldest revision that can be read, once all is saved.
function history.oldest(h)
  return call('LLEN', key) == h.revision - h.oldest + 1 and h.oldest or h.revision + 1
end

-- When a revision was made, if its event is kept.
function history.time_of(h, revision)
  if revision > h.revision - count then return run.microseconds end
  local entry = revision >= h.oldest and call('LINDEX', key, revision - h.oldest)
  if not entry then return nil end
  run.spent = run.spent + 4
  local _, stored_revision, time = cmsgpack.unpack_limit(entry, 2, 1) -- from just past the array's header
  return stored_revision == revision and time or nil
end

return history
