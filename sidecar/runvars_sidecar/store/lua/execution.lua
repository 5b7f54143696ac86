-- The execution being served: whether it is live, who is let in, its lifetime, and saving it.
--
-- All keys but the marker expire at one instant. The marker outlasts them, so a marker with no state
-- means that the execution completed or expired or, before that instant, that Redis lost it.

local head = require('head')
local history = require('history')
local run = require('run')
local stage = require('stage')

local call, format = redis.call, string.format
local RUNNING, COMPLETED, EXPIRED = 1, 5, 6
local TOKEN = '^(%x+)%.(%x+)%.(%x+)$'
local EXPIRED_MARKER = 30 * 86400 * 1000
local LONGER_THAN_A_SCRIPT = 10 * 1000

local execution = { COMPLETED = COMPLETED }
local state_key, names_key, history_key, large_key, marker_key
local stored_token, accepted_token, stored_expiry, advanced, saved

function execution.open(id, first_key)
  state_key, names_key = KEYS[first_key], KEYS[first_key + 1]
  history_key, large_key, marker_key = KEYS[first_key + 2], KEYS[first_key + 3], KEYS[first_key + 5]
  execution.senders_key = KEYS[first_key + 4]
  stage.open(state_key, names_key)
  history.open(history_key, large_key)
  local packed = stage.get('head')
  local live = packed and true
  packed = packed or call('GET', marker_key)
  local h, unreadable = packed and head.decode(packed), false
  if not h then
    unreadable = packed and { 'UNSUPPORTED_FORMAT', string.byte(packed), head.FORMAT }
    live, h = false, head.new(id)
  elseif not live and h.state ~= 0 and h.state ~= COMPLETED and run.now >= h.expires_at then
    h.state = EXPIRED
  end
  execution.head, execution.live, execution.unreadable = h, live, unreadable
  execution.names_key, execution.changed, execution.before_save, execution.to_split = names_key, false, false, false
  stored_token, stored_expiry, accepted_token, advanced, saved = h.token, h.expires_at, '', false, false
end

-- When the marker goes.
function execution.marker_until()
  local h = execution.head
  return (h.state == 0 or h.state == COMPLETED) and h.expires_at or h.expires_at + EXPIRED_MARKER
end

-- Within an epoch, later tokens sort later, which the clients rely on.
local function encoded_head()
  local h = execution.head
  if advanced then h.token, advanced = format('%s.%010x.%x', h.epoch, h.revision, h.changed_us), false end
  return head.encode(h)
end

function execution.save_marker(packed)
  call('SET', marker_key, packed or encoded_head(), 'PXAT', execution.marker_until())
  saved = true
end

local function wake_watchers()
  if execution.head.watched_until > run.now then call('PUBLISH', run.channel, state_key) end
end

local function save(expires_at)
  local h = execution.head
  execution.changed = false
  if execution.before_save then execution.before_save() end
  if history.save(h, expires_at) then
    h.previous_token = stored_token
    wake_watchers()
  end
  local packed = encoded_head()
  stage.flush(packed, expires_at)
  if expires_at ~= stored_expiry then
    stored_expiry = expires_at
    call('PEXPIREAT', state_key, stored_expiry)
    call('PEXPIREAT', names_key, stored_expiry)
    history.expire(stored_expiry)
  end
  execution.save_marker(packed)
end

-- Writes all that is staged. Redis 7.0 deletes a key at once if its new expiry has passed since the script began, and
-- the next write would bring it back with none. So a very short lifetime is left for `close` to set.
function execution.save()
  if execution.changed then save(math.max(execution.head.expires_at, run.now + LONGER_THAN_A_SCRIPT)) end
end

function execution.close()
  local expires_at = execution.head.expires_at
  if execution.changed or (execution.live and expires_at ~= stored_expiry) then save(expires_at) end
  -- WAIT covers only this connection's writes. A read or a replay may show what another connection wrote and no
  -- replica has yet, so it writes something as well.
  if run.confirm and not saved and execution.head.state ~= 0 then
    call('PEXPIREAT', marker_key, execution.marker_until())
  end
end

-- Grants a little more than the lifetime, so that a busy execution's keys need not be touched by every call.
function execution.renew(even_if_shorter)
  local h = execution.head
  local ttl = h.ttl or run.ttl
  if even_if_shorter or h.expires_at < run.now + ttl then
    h.expires_at = run.now + ttl + math.min(5000, math.floor(ttl / 100))
    execution.changed = true
  end
end

-- Whether the state that a token stands for is part of this execution's past. After a loss others make the same
-- revisions again, so a token also has the epoch and the time in which its revision was made.
function execution.descends_from(token)
  local h = execution.head
  if token == accepted_token or token == '' or token == stored_token or token == h.previous_token then return true end
  local epoch, revision, time = string.match(token, TOKEN)
  if not epoch then return false end
  revision = tonumber(revision, 16)
  local last = h.revision
  if epoch ~= h.epoch and execution.live then last = tonumber(stage.get('e' .. epoch) or 0) end
  if revision > last then return false end
  local made_at = require('kept_events').time_of(h, revision)
  if made_at and made_at ~= tonumber(time, 16) then return false end
  accepted_token = token
  return true
end

-- Whether a token may be from this run, even if its state was lost since.
function execution.is_own(token)
  local epoch, _, time = string.match(token, TOKEN)
  local h = execution.head
  return epoch and h.state ~= 0 and (epoch == h.epoch or tonumber(time, 16) >= h.started_us or stage.get('e' .. epoch))
end

-- Whether a token that may be from an earlier run under this id shows that Redis has lost state.
local function shows_a_loss(token)
  if not token or execution.descends_from(token) then return false end
  local _, _, time = string.match(token, TOKEN)
  if not time or execution.is_own(token) then return true end
  time = tonumber(time, 16)
  local deleted_at = tonumber(call('HGET', execution.senders_key, 'deleted') or 0)
  return time > deleted_at and time / 1000 + 3600 * 1000 > run.now
end

-- The refusal, if any, for a command that begins {code, state token, must exist}. Observers may see a marker.
function execution.refusal(command, observer, remembered)
  local state = execution.head.state
  if state >= COMPLETED then
    return not observer and { state == COMPLETED and 'EXECUTION_COMPLETED' or 'EXECUTION_EXPIRED' }
  elseif (state ~= 0 and not execution.live) or not execution.descends_from(command[2]) then
    return { (command[2] == '' or string.find(command[2], TOKEN)) and 'STATE_LOST' or 'INVALID_REQUEST' }
  elseif remembered ~= '' and shows_a_loss(remembered) then
    return { 'STATE_LOST' }
  end
  return state == 0 and command[3] and { 'EXECUTION_NOT_FOUND' }
end

function execution.is_leased_against(holder)
  local h = execution.head
  return h.lease_until > run.now and h.lease ~= holder
end

-- Makes the next revision, which creates the execution if need be. Nothing may be refused after this.
function execution.advance(started_us)
  local h = execution.head
  if not execution.live then
    call('UNLINK', names_key, history_key, large_key) -- in case they were orphaned
    execution.live, h.started_us, h.expires_at, stored_expiry = true, started_us or run.microseconds, 0, 0
    if h.state == 0 then h.state = RUNNING end
  end
  if h.primary ~= run.primary then
    if h.epoch ~= '' then stage.put('e' .. h.epoch, format('%d', h.revision)) end
    h.primary = run.primary
    h.epoch = string.sub(redis.sha1hex(format('%s%s%x', state_key, run.primary, run.microseconds)), 1, 12)
  end
  h.revision, h.changed_us, execution.changed, advanced = h.revision + 1, run.microseconds, true, true
end

-- Deletes the state, and the history at `history_until`. The head that is left is the marker's.
function execution.finish(history_until)
  if history_until > run.now then
    history.save(execution.head, history_until)
    history.expire(history_until)
  else
    history.delete()
  end
  wake_watchers()
  stage.open(state_key, names_key)
  history.open(history_key, large_key)
  execution.live, execution.changed, execution.before_save = false, false, false
  return call('UNLINK', state_key, names_key, marker_key)
end

function execution.forget()
  execution.head = head.new(execution.head.id)
end

return execution
