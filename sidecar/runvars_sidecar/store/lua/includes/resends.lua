-- Exactly-once for resends, after RIFL (Lee et al., SOSP 2015).
--
-- For each client, the field `c<client>` keeps the outcomes from the lowest sequence number that the client still
-- waits for. They are packed once for each batch and unpacked only if a call may be a repeat. A queue of the clients,
-- in the fields `q<n>`, finds those that have gone quiet.
--
-- The outcomes go when the run does. Each client's highest sequence number stays in recent.lua, so a late copy of a
-- call is never applied to a new run under the same id.

local recent = require('recent')
local run = require('run')
local transactions = require('transaction')

local get, pack, unpack_values, format = transactions.get, cmsgpack.pack, cmsgpack.unpack, string.format
local INLINE_BYTES = 4096
local RENEW_NOTE_EVERY = 60 * 1000

local resends = {}

local function spill_field(id, highest)
  return format('C%d:%s', highest, id)
end

local function load(execution, id)
  local packed = execution.live and get(execution, 'c' .. id)
  if not packed then return { floor = 0, highest = recent.highest_of(execution, id), batches = {} } end
  local _, floor, highest, touched, has_spills = cmsgpack.unpack_limit(packed, 4)
  return {
    floor = floor, highest = highest, touched = touched, has_spills = has_spills, packed = packed,
    saved_highest = highest, fresh = false
  }
end

-- {highest sequence, packed outcomes or else their size if they have a field of their own, ...}
local function batches_of(client)
  client.batches = client.batches or select(5, unpack_values(client.packed))
  return client.batches
end

local function enqueue(execution, id, due)
  local head = execution.head
  execution.writes['q' .. head.next_client] = pack(id, due)
  head.next_client = head.next_client + 1
end

-- The batches that hold a sequence number from `floor` on, the bytes of those that are inline, and whether any is not.
local function prune(execution, id, client, floor)
  local kept, bytes, has_spills = {}, 0, false
  if not client.has_spills and floor > (client.saved_highest or 0) then return kept, bytes, has_spills end
  local batches = batches_of(client)
  for i = 1, #batches, 2 do
    local highest, outcomes = batches[i], batches[i + 1]
    local spilled = type(outcomes) == 'number'
    if highest >= floor then
      kept[#kept + 1] = highest
      kept[#kept + 1] = outcomes
      bytes, has_spills = bytes + (spilled and 0 or #outcomes), has_spills or spilled
    elseif spilled then
      execution.writes[spill_field(id, highest)] = false
      execution.head.size = execution.head.size - outcomes
    end
  end
  return kept, bytes, has_spills
end

local function sweep(execution, most)
  local head = execution.head
  for _ = 1, math.min(most, head.next_client - head.first_client) do
    local id, due = unpack_values(get(execution, 'q' .. head.first_client))
    if due > run.now then
      head.sweep_at = due
      return
    end
    execution.writes['q' .. head.first_client] = false
    head.first_client = head.first_client + 1
    local client = load(execution, id)
    if client.touched + LIFETIME.OUTCOME > run.now then
      enqueue(execution, id, client.touched + LIFETIME.OUTCOME)
    else
      prune(execution, id, client, math.huge)
      execution.writes['c' .. id] = false
      recent.remove(execution, id)
    end
    execution.must_trim = execution.must_trim or head.result_bytes > 0
  end
end

local function note(execution, id, client)
  local due = not client.touched or client.touched < run.now - run.now % RENEW_NOTE_EVERY
  recent.put_highest(execution, id, client.highest, LIFETIME.OUTCOME + RENEW_NOTE_EVERY, due)
end

function resends.save(execution)
  local newcomers = 0
  for id, client in pairs(execution.clients) do
    if client.fresh then
      local batches, bytes, has_spills = prune(execution, id, client, client.floor)
      local outcomes = pack(client.fresh)
      if bytes + #outcomes > INLINE_BYTES then
        execution.writes[spill_field(id, client.highest)], outcomes = outcomes, #outcomes
        execution.head.size, has_spills = execution.head.size + outcomes, true
      end
      batches[#batches + 1] = client.highest
      batches[#batches + 1] = outcomes
      execution.writes['c' .. id] = pack(client.floor, client.highest, run.now, has_spills, batches)
      note(execution, id, client)
      if not client.touched then
        enqueue(execution, id, run.now + LIFETIME.OUTCOME)
        newcomers = newcomers + 1
      end
    end
  end
  execution.clients = nil
  if run.now >= execution.head.sweep_at then sweep(execution, 32 + 2 * newcomers) end
end

-- In place of `save`, for a run that is ending.
function resends.note_all(execution)
  for id, client in pairs(execution.clients) do
    if client.fresh then note(execution, id, client) end
  end
end

local function client_of(execution, id)
  local clients = execution.clients
  if clients and clients[id] then return clients[id] end
  local client = load(execution, id)
  if clients then clients[id] = client else execution.clients = { [id] = client } end
  return client
end

local function among(outcomes, sequence)
  for i = 1, #outcomes, 2 do
    if outcomes[i] == sequence then return outcomes[i + 1] end
  end
end

local function earlier_outcome(execution, id, client, sequence)
  local batches = batches_of(client)
  client.unpacked = client.unpacked or {}
  for i = 1, #batches, 2 do
    local highest, packed = batches[i], batches[i + 1]
    if highest >= sequence then
      if type(packed) == 'number' then packed = get(execution, spill_field(id, highest)) end
      client.unpacked[i] = client.unpacked[i] or unpack_values(packed)
      run.spent = run.spent + #client.unpacked[i] / 20
      return among(client.unpacked[i], sequence)
    end
  end
  return client.fresh and among(client.fresh, sequence)
end

-- The answer to a write that must not run: its first outcome, or that this can no longer be told.
function resends.settled(execution, command)
  local client, sequence = client_of(execution, command.client), command.sequence
  if command.lowest_unanswered > client.floor then client.floor = command.lowest_unanswered end
  -- Below the floor, the client has stopped waiting, and this is a copy that was held up on the way.
  if sequence >= client.floor then
    if sequence <= client.highest then
      local outcome = earlier_outcome(execution, command.client, client, sequence)
      if outcome then return outcome end
    elseif command.resent_after_ms <= LIFETIME.RESEND then
      return nil
    end
  end
  return { OUTCOME.REFUSED, 'OUTCOME_UNKNOWN' }
end

-- Refusals are kept too, or a copy that was held up could apply after its caller was told no. With no run to keep an
-- outcome in, the sequence number is noted if the call was applied or has another copy.
function resends.keep(execution, command, outcome)
  if not execution.live and outcome[1] == OUTCOME.REFUSED and command.resent_after_ms == 0 then return end
  local client = client_of(execution, command.client)
  client.highest = command.sequence
  if not execution.live then return note(execution, command.client, client) end
  local fresh = client.fresh
  if fresh then
    fresh[#fresh + 1] = command.sequence
    fresh[#fresh + 1] = outcome
  else
    client.fresh = { command.sequence, outcome }
  end
  execution.changed = true
end

return resends
