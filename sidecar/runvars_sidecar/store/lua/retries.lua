-- Exactly-once for resends, after RIFL (Lee et al., SOSP 2015).
--
-- For each client, the field `c<client>` keeps the outcomes from the lowest sequence number that the client still
-- waits for. They are packed once for each batch and unpacked only if a call may be a repeat. A queue of the clients,
-- in the fields `q<n>`, finds those that have gone quiet.

local execution = require('execution')
local run = require('run')
local stage = require('stage')

local pack, unpack_values, format = cmsgpack.pack, cmsgpack.unpack, string.format
local RESEND_WINDOW = 120 * 1000 -- a resend that is later than this may have been forgotten
local LEASE = 300 * 1000 -- the rest is room for queues and for clocks that differ between primaries
local INLINE_BYTES = 4096

local retries = {}
local clients

local function spill_field(id, highest)
  return format('C%d:%s', highest, id)
end

-- `batches` is {highest sequence, packed outcomes or false if they have a field of their own, ...}.
local function load(id)
  local packed = stage.get('c' .. id)
  local floor, highest, touched, batches = 0, 0, nil, nil
  if packed then floor, highest, touched, batches = unpack_values(packed) end
  return { floor = floor, highest = highest, touched = touched, batches = batches or {}, fresh = {}, top = 0 }
end

local function enqueue(id, due)
  local h = execution.head
  stage.put('q' .. h.next_client, pack(id, due))
  h.next_client = h.next_client + 1
end

-- The batches that hold a sequence number from `floor` on, and the bytes of those that are inline.
local function prune(id, batches, floor)
  local kept, bytes = {}, 0
  for i = 1, #batches, 2 do
    local highest, outcomes = batches[i], batches[i + 1]
    if highest >= floor then
      kept[#kept + 1] = highest
      kept[#kept + 1] = outcomes
      bytes = bytes + (outcomes and #outcomes or 0)
    elseif not outcomes then
      stage.put(spill_field(id, highest), false)
    end
  end
  return kept, bytes
end

local function sweep(most)
  local h = execution.head
  for _ = 1, math.min(most, h.next_client - h.first_client) do
    local id, due = unpack_values(stage.get('q' .. h.first_client))
    if due > run.now then
      h.sweep_at = due
      return
    end
    stage.put('q' .. h.first_client, false)
    h.first_client = h.first_client + 1
    local client = load(id)
    if client.touched + LEASE > run.now then
      enqueue(id, client.touched + LEASE)
    else
      prune(id, client.batches, math.huge)
      stage.put('c' .. id, false)
    end
  end
end

function retries.note(id, sequence)
  redis.call('HSET', execution.senders_key, id, format('%d', sequence))
  redis.call('PEXPIREAT', execution.senders_key, run.now + LEASE, 'NX')
  redis.call('PEXPIREAT', execution.senders_key, run.now + LEASE, 'GT')
end

function retries.flush()
  if execution.before_save then execution.before_save() end
end

-- Whether a run that has gone since may have applied this call.
function retries.outlived(id, sequence, resent_after)
  if execution.live and stage.get('c' .. id) then return false end
  return sequence <= tonumber(redis.call('HGET', execution.senders_key, id) or 0) or resent_after > RESEND_WINDOW
end

local function save()
  local newcomers = 0
  for id, client in pairs(clients) do
    if client.top > 0 then
      retries.note(id, client.highest)
      local batches, bytes = prune(id, client.batches, client.floor)
      local outcomes = pack(client.fresh)
      if bytes + #outcomes > INLINE_BYTES then
        stage.put(spill_field(id, client.top), outcomes)
        outcomes = false
      end
      batches[#batches + 1] = client.top
      batches[#batches + 1] = outcomes
      stage.put('c' .. id, pack(client.floor, client.highest, run.now, batches))
      if not client.touched then
        enqueue(id, run.now + LEASE)
        newcomers = newcomers + 1
      end
    end
  end
  execution.before_save = false
  if run.now >= execution.head.sweep_at then sweep(32 + 2 * newcomers) end
end

local function client_of(id)
  if not execution.before_save then clients, execution.before_save = {}, save end
  local client = clients[id]
  if not client then
    client = load(id)
    clients[id] = client
  end
  return client
end

local function among(outcomes, sequence)
  for i = 1, #outcomes, 2 do
    if outcomes[i] == sequence then return outcomes[i + 1] end
  end
end

local function earlier_outcome(id, client, sequence)
  local batches = client.batches
  client.unpacked = client.unpacked or {}
  for i = 1, #batches, 2 do
    if batches[i] >= sequence then
      local outcomes = client.unpacked[i] or unpack_values(batches[i + 1] or stage.get(spill_field(id, batches[i])))
      client.unpacked[i] = outcomes
      run.spent = run.spent + #outcomes / 20
      local outcome = among(outcomes, sequence)
      if outcome then return outcome end
    end
  end
  return among(client.fresh, sequence)
end

-- The answer to a call that must not run: its first outcome, or that this can no longer be told.
function retries.settled(id, sequence, floor, resent_after)
  local client = client_of(id)
  if floor > client.floor then client.floor = floor end
  -- Below the floor, the client has stopped waiting, and this is a copy that was held up on the way.
  if sequence < client.floor then return { 'OUTCOME_UNKNOWN' } end
  return sequence <= client.highest and earlier_outcome(id, client, sequence)
    or resent_after > RESEND_WINDOW and { 'OUTCOME_UNKNOWN' }
end

-- Refusals are kept too, or a copy that was held up could apply after its caller was told no.
function retries.keep(id, sequence, outcome)
  local client = client_of(id)
  local fresh = client.fresh
  fresh[#fresh + 1] = sequence
  fresh[#fresh + 1] = outcome
  if sequence > client.top then client.top = sequence end
  if sequence > client.highest then client.highest = sequence end
  execution.changed = true
end

return retries
