-- The operations that make or add to a container. operations.lua says what they take and return.

local lines = require('lines')
local records = require('records')
local run = require('run')
local transactions = require('transaction')

local MERGING_BUDGET = 4 * run.BUDGET -- which is enough for 2,000 small keys; more is left for later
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
  return records.new(transaction.revision, old.size, old.count, old.id, old.in_pieces, transaction.node, kind, old.text)
end

local function check_size(size, old, name)
  if size > run.max_variable_bytes and size > (old and old.size or 0) then
    error({ OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'max_variable_bytes', size = size, name = name } })
  end
end

function growth.append(transaction, mutation, old, place)
  local new = grown(transaction, mutation, old, place, '[')
  if records.referenced(mutation.value) then require('pieces').hold(transaction, mutation.value) end
  lines.add(transaction, new, '\n', mutation.value)
  check_size(new.size, old, mutation.name)
  return new, mutation.value, '', new.count - 1
end

-- Until the deferred work is done, an object's keys can't be looked up and its lines are not yet its value.
-- `transaction.unmerged` has, by id, the most that this work may add to each such object.
local function leave_for_later(transaction, mutation, new, place, start)
  local patch, field = mutation.value, '#M' .. transactions.serial(transaction)
  local bytes = #patch - start + 1
  require('pieces').each_in(transaction, patch, function(_, reference)
    bytes = bytes + records.referenced(reference) - #reference
  end, start)
  transaction.writes[field] = patch
  local key = place.scope .. '\0' .. mutation.name
  require('deferred').add(transaction, { task = 'merge', key = key, id = new.id, patch = field, start = start })
  transaction.unmerged = transaction.unmerged or {}
  transaction.unmerged[new.id] = (transaction.unmerged[new.id] or 0) + bytes
  transaction.promised_bytes, transaction.continued = (transaction.promised_bytes or 0) + bytes, true
end

function growth.merge(transaction, mutation, old, place)
  local new, patch = grown(transaction, mutation, old, place, '{'), mutation.value
  local length_before, start, previous = new.count, lines.FIRST, FORM.LINES .. '{'
  if string.find(patch, REFERENCE, 1, true) then
    require('pieces').each_in(transaction, patch, require('pieces').hold)
  end
  if not (transaction.unmerged and transaction.unmerged[new.id]) then
    start, previous = lines.merge(transaction, new, patch, start, MERGING_BUDGET)
  end
  local size = new.size
  if start <= #patch then
    leave_for_later(transaction, mutation, new, place, start)
    size, previous = size + transaction.unmerged[new.id], FORM.PARTIAL .. previous -- as if every key were new
  end
  check_size(size, old, mutation.name)
  return new, patch, old and previous or '', length_before
end

return growth
