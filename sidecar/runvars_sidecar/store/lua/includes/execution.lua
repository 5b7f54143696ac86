-- Opening an execution for a batch of commands, making its revisions, and saving or ending it.
--
-- Its state, names, history and values expire at one instant. The marker outlasts them, so a marker with no state
-- means that the execution completed or expired or, before that instant, that Redis lost it. An ended execution's
-- marker soon makes way for a tombstone (tombstones.lua).

local heads = require('head')
local run = require('run')

local call = redis.call
local LONGER_THAN_A_SCRIPT, MINUTE_US = 10 * 1000, LIFETIME.UNNOTICED * 1000

local executions = {}

-- `keys` is where its keys begin in KEYS.
function executions.open(id, keys, slot, is_copy)
  local packed = call('HGET', KEYS[keys + KEY.STATE], 'head')
  local live, head, other_format = packed and true, nil, nil
  packed = packed or call('GET', KEYS[keys + KEY.MARKER])
  if packed then
    local format, state = string.byte(packed, 1, 2)
    if format ~= FORMAT.NUMBER or state == FORMAT.FENCE then
      live, other_format = false, { head = packed, live = live }
    elseif live then
      head = heads.decode(packed)
    else
      head = heads.decode_marker(packed)
      if state ~= STATE.ABSENT and state ~= STATE.COMPLETED and run.now >= head.expires_at then
        head.state = STATE.EXPIRED
      end
    end
  end
  if not (packed or is_copy) then head = require('tombstones').head_of({ keys = keys, slot = slot }, id) end
  head = head or heads.new(id)
  local execution = {
    execution = false,
    keys = keys,
    slot = slot,
    is_copy = is_copy,
    head = head,
    live = live,
    other_format = other_format,
    cache = {},
    writes = {},
    changed = false,
    wrote = false,
    saved_revision = head.revision,
    saved_expiry = head.expires_at,
    -- These come on first use: `names`, `events` (history.lua), `clients` (resends.lua), `good_token` (tokens.lua),
    -- `to_split` (splitting.lua), `freed` (pieces.lua), `pinned_serial` (pins.lua), `must_trim` (retention.lua),
    -- `shown_serial` (nodes.lua), `notices` and `must_notice` (group.lua), and others of sealing.lua and
    -- clear_names.lua.
  }
  if is_copy and not packed then execution.is_gone = true end
  execution.execution = execution -- which makes it a view (transaction.lua)
  return execution
end

-- Whether its variables can be looked at. Past keep_history, what a completed run has left is there only for watches.
function executions.is_kept(execution)
  local head = execution.head
  if not execution.live or head.state ~= STATE.COMPLETED then return execution.live end
  return run.microseconds < head.changed_us + head.keep_history * 1000
end

-- A copy that a migration leaves behind must not stay for the execution's lifetime.
local function key_expiry(execution, at)
  return execution.is_copy and run.now + LIFETIME.COPY or at
end

function executions.marker_until(head)
  if head.state ~= STATE.COMPLETED then
    return head.state == STATE.ABSENT and head.expires_at or head.expires_at + LIFETIME.EXPIRED_MARKER
  end
  return math.max(head.expires_at, math.floor(head.changed_us / 1000) + math.min(LIFETIME.ENDED_MARKER, run.remember))
end

function executions.save_marker(execution)
  local head = execution.head
  local expires_at = key_expiry(execution, executions.marker_until(head))
  call('SET', KEYS[execution.keys + KEY.MARKER], heads.encode_marker(head), 'PXAT', expires_at)
  execution.wrote = true
end

local function wake_watchers(execution)
  if execution.head.watched_until > run.now then run.wake(KEYS[execution.keys + KEY.STATE]) end
end

local function save(execution, expires_at, is_last)
  local head = execution.head
  expires_at = key_expiry(execution, expires_at)
  if execution.clients then require('resends').save(execution) end
  if execution.events then require('history').save(execution, expires_at) end
  if execution.must_trim or (head.result_bytes > 0 and head.size + head.result_bytes > run.max_execution_bytes) then
    require('retention').trim(execution)
  end
  if is_last and execution.freed then require('pieces').delete_freed(execution) end
  if head.revision ~= execution.saved_revision then
    head.previous_token, head.token, execution.saved_revision = head.token, heads.token(head), head.revision
    wake_watchers(execution)
  end
  require('flush').writes(execution, heads.encode(head), expires_at)
  if expires_at ~= execution.saved_expiry then
    execution.saved_expiry = expires_at
    for key = KEY.STATE, KEY.VALUES do
      call('PEXPIREAT', KEYS[execution.keys + key], expires_at)
    end
  end
  executions.save_marker(execution)
end

-- Writes all that is committed, for a command that needs to find it in Redis. Redis 7.0 deletes a key at once if its
-- new expiry has passed since the script began, and the next write would bring it back with none. So a very short
-- lifetime is left for `close` to set.
function executions.save(execution, is_last)
  if not execution.changed then return end
  save(execution, math.max(execution.head.expires_at, run.now + LONGER_THAN_A_SCRIPT), is_last)
  execution.cache, execution.writes, execution.changed = {}, {}, execution.freed ~= nil
end

function executions.close(execution)
  local head = execution.head
  if run.read_only then return end
  if execution.must_notice then require('group').notice(execution) end
  if execution.live and (execution.changed or key_expiry(execution, head.expires_at) ~= execution.saved_expiry) then
    save(execution, head.expires_at, true)
  end
  -- WAIT covers only this connection's writes. A read or a replay may show what another connection wrote and no
  -- replica has yet, so it writes something as well.
  if run.confirm and not execution.wrote and head.state ~= STATE.ABSENT and not head.forgotten_at then
    call('PEXPIREAT', KEYS[execution.keys + KEY.MARKER], key_expiry(execution, executions.marker_until(head)))
  end
end

-- Grants a little more than the lifetime, so that a busy execution's keys need not be touched by every call.
function executions.renew(execution, even_if_shorter)
  local head = execution.head
  local ttl = head.ttl or run.ttl
  if (even_if_shorter or head.expires_at < run.now + ttl) and not run.read_only then
    head.expires_at, execution.changed = run.now + ttl + math.min(5000, math.floor(ttl / 100)), true
  end
end

-- Makes the next revision, which creates the execution if need be.
function executions.advance(execution, started_us)
  local head = execution.head
  if not execution.live then
    -- These may have been orphaned. The values hash holds this call's uploads, and nothing else in it can be reached.
    call('UNLINK', KEYS[execution.keys + KEY.NAMES], KEYS[execution.keys + KEY.HISTORY])
    execution.live, execution.saved_expiry = true, 0
    head.state, head.started_us, head.expires_at = STATE.RUNNING, started_us or run.microseconds, 0
  end
  if head.primary ~= run.primary then
    if head.epoch ~= '' then execution.writes['e' .. head.epoch] = string.format('%d', head.revision) end
    local unique = string.format('%s%s%x', KEYS[execution.keys + KEY.STATE], run.primary, run.microseconds)
    head.primary, head.epoch = run.primary, string.sub(redis.sha1hex(unique), 1, 12)
  end
  -- The catalog hears of the first change in each minute of the execution's life.
  local minute_ends = head.changed_us + MINUTE_US - (head.changed_us - head.started_us) % MINUTE_US
  head.revision, head.changed_us, execution.changed = head.revision + 1, run.microseconds, true
  if head.revision == 1 or run.microseconds >= minute_ends then execution.must_notice = true end
end

-- Deletes the state now, and the history with its values at `history_until`. The marker is left to the caller.
function executions.finish(execution, history_until)
  local keys, head = execution.keys, execution.head
  if history_until > run.now then
    executions.save(execution, true)
    call('PEXPIREAT', KEYS[keys + KEY.HISTORY], key_expiry(execution, history_until))
    call('PEXPIREAT', KEYS[keys + KEY.VALUES], key_expiry(execution, history_until))
  else
    if execution.clients then require('resends').note_all(execution) end
    call('UNLINK', KEYS[keys + KEY.HISTORY], KEYS[keys + KEY.VALUES])
  end
  call('UNLINK', KEYS[keys + KEY.STATE], KEYS[keys + KEY.NAMES])
  wake_watchers(execution)
  head.token, head.has_deferred, execution.saved_revision = heads.token(head), false, head.revision
  execution.live, execution.changed, execution.cache, execution.writes = false, false, {}, {}
  execution.must_notice, execution.must_trim = nil, nil
  execution.names, execution.events, execution.clients, execution.freed = nil, nil, nil, nil
end

return executions
