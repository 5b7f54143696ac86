-- Makes a container of an array or object that is stored whole, when a mutation is about to edit within it.
--
-- A small one is split here, unless it is sealed or its keys need sealing (clear_names.lua), as a container's may too.
-- For any other the sidecar is asked: the call goes unanswered, the batch's reply carries
-- the values, and the sidecar sends a Split first. Meanwhile a lease keeps other writers off. If the value is not in
-- the stored state, as when the same call sets it, the mutation comes again and brings the container with it.

local members = require('members')
local records = require('records')
local run = require('run')
local transactions = require('transaction')

local LEASE_MS, ROOM_TO_ASK = 1000, 2 * 1024 * 1024
local SPLIT_IN_A_CALL = 128 * 1024

local splitting = { LEASE = 'split' }

-- Adds the runs of an encoded Container (encoded.py) to a container.
local function add_runs(transaction, container, runs)
  for _, each in ipairs(runs) do
    local text, count, nested = unpack(each)
    if string.find(text, '\2', 1, true) then require('pieces').each_in(transaction, text, require('pieces').hold) end
    if nested then
      local inner = records.empty(nested.kind)
      add_runs(transaction, inner, nested.runs)
      text = text .. records.as_node(transaction, inner)
    end
    members.add(transaction, container, text, count, true)
  end
end
splitting.add_runs = add_runs

-- The stored value of a record. A small piece is given as its JSON.
local function whole(view, record)
  if record.kind ~= '' then return FORM.LINES .. record.kind .. record.text end
  if record.in_pieces == 0 or record.size > FORMAT.SMALL then return record.text end
  local _, id = records.referenced(record.text)
  return string.sub(id, 1, 2) == FORM.PLAIN and transactions.get(view, id) or record.text
end
splitting.whole = whole

local function split_here(transaction, kind, json)
  local so_far = (transaction.split_bytes or 0) + #json
  if string.byte(json) < 32 or (#json > FORMAT.INLINE_CONTAINER and so_far > SPLIT_IN_A_CALL) then
    return nil
  end
  transaction.split_bytes = so_far
  local lines, count = require('small_json').lines_of(json)
  if not lines then return nil end
  local container = records.empty(kind)
  container.text, container.count, container.size, container.may_be_json = lines, count, #json, true
  return container
end

-- Notes an Unsplit (outcomes.py). The call goes on, though it won't commit, so that one reply asks for all it needs.
local function ask(transaction, site, record, stored)
  if run.full then error({ OUTCOME.REFUSED, 'STORE_FULL' }) end
  local asked, name = transaction.asked or { seen = {}, room = ROOM_TO_ASK, list = {} }, site.mutation.name
  transaction.asked = asked
  local key = site.place.prefix .. name .. '\n' .. table.concat(site.steps, '\n')
  if asked.seen[key] then return end
  asked.seen[key], asked.room = true, asked.room - record.size - #key - #site.place.scope
  if asked.room < 0 and #asked.list > 0 then error({}) end -- which revision.lua catches
  table.insert(asked.list, { site.number - 1, site.place.scope, name, { unpack(site.steps) }, stored })
end

-- The container for the array or object at a site (paths.lua), or nil if the sidecar has to be asked.
function splitting.split(transaction, site, record, kind, needs_sealing)
  local stored, brought = whole(transaction, record), site.mutation.containers
  local container = brought and brought[stored] and records.empty(kind)
  if container then
    add_runs(transaction, container, brought[stored].runs)
  else
    container = not needs_sealing and split_here(transaction, kind, stored)
    if not container then return ask(transaction, site, record, stored) end
  end
  -- The event that stored the value still shows it whole.
  if record.kind ~= '' or record.in_pieces > 0 then require('retiring')(transaction, record) end
  return container
end

-- Puts what a transaction has asked for in the batch's reply. Returns the status.
function splitting.wait_for_the_sidecar(transaction)
  local execution = transaction.execution
  require('leases').take_if_free(execution, splitting.LEASE, LEASE_MS)
  execution.to_split = transaction.asked.list
  return STATUS.SPLIT
end

return splitting
