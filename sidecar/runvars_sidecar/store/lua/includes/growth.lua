-- The operations that make or add to a container. operations.lua says what they take and return.

local lines = require('lines')
local records = require('records')
local run = require('run')
local transactions = require('transaction')

local BUDGET = 3 * run.BUDGET -- which is enough for 2,000 small keys; more is left for later
local REFERENCE = string.char(FORM.REFERENCE)

local growth = {}

local function empty(transaction, kind)
  return records.new(transaction.revision, 2, 0, transactions.serial(transaction), 0, transaction.node, kind, '')
end

-- A value that is about to be added to, which the sidecar has split already unless it is empty.
function growth.set(transaction, mutation)
  if not mutation.container then return empty(transaction, string.sub(mutation.value, 1, 1)) end
  if records.referenced(mutation.value) then
    require('pieces').hold(transaction, mutation.value)
    require('retention').keep(transaction, 'past', mutation.value, transaction.revision)
  end
  return lines.install(transaction, mutation.container, transaction.revision, transaction.node)
end

-- The record to change: a copy of the old one, or an empty one.
local function grown(transaction, mutation, old, place, kind)
  if not old then return empty(transaction, kind) end
  if old.kind ~= kind then
    if records.first_character(old) ~= kind then error(records.mismatch(old, mutation)) end
    error({ unsplit = { record = old, place = place, mutation = mutation } })
  end
  return records.copy(old, transaction.revision, transaction.node)
end

local function check_size(size, old, name)
  if size > run.max_variable_bytes and size > (old and old.size or 0) then
    error({ OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'max_variable_bytes', size = size, name = name } })
  end
end

-- What this call has left for later of its additions to a container: their number, and at most how many bytes.
local function pending(transaction, record)
  return transaction.pending and transaction.pending[record.id]
end

-- Defers the lines of a patch from `start` on. Returns the most that the container's size may come to.
local function leave_for_later(transaction, mutation, new, place, patch, start)
  local field, bytes = FORM.PATCH .. transactions.serial(transaction), #patch - start + 1
  require('pieces').each_in(transaction, patch, function(_, reference)
    bytes = bytes + records.referenced(reference) - #reference
  end, start)
  transaction.writes[field] = patch
  local key, unrecorded = require('variables').key_of(place, mutation.name), new.kind == '[' or nil
  local work = { task = 'merge', key = key, id = new.id, patch = field, start = start, unrecorded = unrecorded }
  require('deferred').add(transaction, work)
  local left = pending(transaction, new) or { count = 0, bytes = 0 }
  left.count, left.bytes = left.count + 1, left.bytes + bytes
  transaction.pending = transaction.pending or {}
  transaction.pending[new.id], transaction.promised_bytes = left, (transaction.promised_bytes or 0) + bytes
  return new.size + left.bytes
end

function growth.append(transaction, mutation, old, place)
  local new, value = grown(transaction, mutation, old, place, '['), mutation.value
  local left, length_before = pending(transaction, new), new.count
  if string.byte(value) == FORM.REFERENCE then require('pieces').hold(transaction, value) end
  if left or (run.spent > BUDGET and old) then
    length_before = length_before + (left and left.count or 0)
    local patch = FORM.LINES .. '[\n' .. value
    check_size(leave_for_later(transaction, mutation, new, place, patch, lines.FIRST), old, mutation.name)
  else
    lines.add(transaction, new, '\n', value)
    check_size(new.size, old, mutation.name)
  end
  return new, value, '', length_before
end

function growth.merge(transaction, mutation, old, place)
  local new, patch = grown(transaction, mutation, old, place, '{'), mutation.value
  local length_before, start, previous = new.count, lines.FIRST, FORM.LINES .. '{'
  if string.find(patch, REFERENCE, 1, true) then
    require('pieces').each_in(transaction, patch, require('pieces').hold)
  end
  if not (pending(transaction, new) or (transaction.unindexed and transaction.unindexed[new.id])) then
    start, previous = lines.merge(transaction, new, patch, start, BUDGET)
  end
  local size = new.size
  if start <= #patch then
    size = leave_for_later(transaction, mutation, new, place, patch, start) -- as if every key were new
    previous, transaction.continued = FORM.PARTIAL .. previous, true
  end
  check_size(size, old, mutation.name)
  return new, patch, old and previous or '', length_before
end

return growth
