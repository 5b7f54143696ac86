-- An execution's head: its counters and clocks. It is the field `head` of the state hash, and a copy is the marker,
-- so it holds no user values. Times are Unix milliseconds unless they are named otherwise.

local head = { FORMAT = 1 }

local function of(
  format, id, workflow, state, started, revision, started_us, changed_us, expires_at, ttl, keep_history, size,
  variables, serial, epoch, primary, previous_token, oldest, history_bytes, watched_until, lease, lease_until,
  has_chores, first_client, next_client, sweep_at
)
  return {
    format = format,
    id = id,
    workflow = workflow,
    state = state, -- the proto's State; 0 in the stub that a watch leaves before the execution exists
    started = started, -- whether STARTED was recorded
    revision = revision,
    started_us = started_us,
    changed_us = changed_us,
    expires_at = expires_at,
    ttl = ttl, -- this and keep_history: false unless the execution set its own
    keep_history = keep_history,
    size = size,
    variables = variables, -- how many names the sorted set must hold
    serial = serial, -- the last number that was given out to name a field
    epoch = epoch, -- names the unbroken run of revisions made on `primary`
    primary = primary,
    previous_token = previous_token,
    oldest = oldest, -- the revision of the first event in the history list
    history_bytes = history_bytes,
    watched_until = watched_until,
    lease = lease, -- who may write until lease_until
    lease_until = lease_until,
    has_chores = has_chores,
    first_client = first_client, -- the ends of the queue in retries.lua
    next_client = next_client,
    sweep_at = sweep_at,
  }
end

function head.new(id)
  return of(
    head.FORMAT, id, '', 0, false, 0, 0, 0, 0, false, false, 0, 0, 0, '', '', '', 1, 0, 0, '', 0, false, 1, 1, 0
  )
end

function head.decode(packed)
  return of(cmsgpack.unpack(packed))
end

function head.encode(h)
  return cmsgpack.pack(
    h.format, h.id, h.workflow, h.state, h.started, h.revision, h.started_us, h.changed_us, h.expires_at, h.ttl,
    h.keep_history, h.size, h.variables, h.serial, h.epoch, h.primary, h.previous_token, h.oldest, h.history_bytes,
    h.watched_until, h.lease, h.lease_until, h.has_chores, h.first_client, h.next_client, h.sweep_at
  )
end

return head
