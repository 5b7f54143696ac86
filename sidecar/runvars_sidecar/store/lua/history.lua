-- Adding to the history list, which has one event for each revision from the head's `oldest` on.
--
-- An event is msgpack {revision, microseconds, node, caller, idempotency key, trace ids, changes, scope, particulars},
-- as events.py describes. A large one is kept in a hash under its revision, and the list has only
-- {revision, microseconds, its size}. Every string that enters Lua is hashed, so entries must be cheap to look at.

local run = require('run')
local stage = require('stage')

local call, pack = redis.call, cmsgpack.pack
local LARGE = 4096
local VALUE, PREVIOUS = 5, 6

local history = { ENTRY_OVERHEAD = 8 }
local key, large_key, count, bytes, large
local unsaved = {}

function history.open(history_key, large_events_key)
  key, large_key, count, bytes, large = history_key, large_events_key, 0, 0, nil
end

-- Its two keys, and how many events are not saved yet.
function history.where()
  return key, large_key, count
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
  count, bytes = count + 1, bytes + #entry + history.ENTRY_OVERHEAD
  unsaved[count] = entry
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
  if h.history_bytes > run.max_history_bytes then require('kept_events').trim(h) end
  if large or length == count then history.expire(expires_at) end
  count, bytes, large = 0, 0, nil
  return true
end

return history
