-- An execution's head: its counters and clocks. It is the field `head` of the state hash, and a copy is the marker,
-- so it holds no user values. Times are Unix milliseconds unless they are named otherwise.

local head = { FORMAT = 1 }

-- Every later format also starts with its number, as one byte.
local LAYOUT = '<BBBBddddddddddddddddsssssI4c0I4c0'

local function of(
  _, state, started, has_chores, revision, started_us, changed_us, expires_at, ttl, keep_history, size, variables,
  serial, oldest, history_bytes, watched_until, lease_until, first_client, next_client, sweep_at,
  epoch, primary, token, previous_token, lease, id, workflow
)
  return {
    id = id,
    workflow = workflow,
    state = state, -- the proto's State; 0 in the stub that a watch leaves before the execution exists
    started = started == 1, -- whether STARTED was recorded
    revision = revision,
    started_us = started_us,
    changed_us = changed_us,
    expires_at = expires_at,
    ttl = ttl >= 0 and ttl, -- this and keep_history: false unless the execution set its own
    keep_history = keep_history >= 0 and keep_history,
    size = size,
    variables = variables, -- how many names the sorted set must hold
    serial = serial, -- the last number that was given out to name a field
    epoch = epoch, -- names the unbroken run of revisions made on `primary`
    primary = primary,
    token = token,
    previous_token = previous_token,
    oldest = oldest, -- the revision of the first event in the history list
    history_bytes = history_bytes,
    watched_until = watched_until,
    lease = lease, -- who may write until lease_until
    lease_until = lease_until,
    has_chores = has_chores == 1,
    first_client = first_client, -- the ends of the queue in retries.lua
    next_client = next_client,
    sweep_at = sweep_at,
  }
end

function head.new(id)
  return of(head.FORMAT, 0, 0, 0, 0, 0, 0, 0, -1, -1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, '', '', '', '', '', id, '')
end

-- The head, or false if it is of another format.
function head.decode(packed)
  return string.byte(packed) == head.FORMAT and of(struct.unpack(LAYOUT, packed))
end

function head.encode(h)
  return struct.pack(
    LAYOUT, head.FORMAT, h.state, h.started and 1 or 0, h.has_chores and 1 or 0, h.revision, h.started_us,
    h.changed_us, h.expires_at, h.ttl or -1, h.keep_history or -1, h.size, h.variables, h.serial, h.oldest,
    h.history_bytes, h.watched_until, h.lease_until, h.first_client, h.next_client, h.sweep_at,
    h.epoch, h.primary, h.token, h.previous_token, h.lease, #h.id, h.id, #h.workflow, h.workflow
  )
end

return head
