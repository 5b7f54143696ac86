-- The parts of an event that are kept in pieces: its values if they are large, and what its deferred work changed.

local run = require('run')

local pack = cmsgpack.pack

local parts = {}

-- Keeps msgpack as an old value, under an id that no other run has.
local function keep(transaction, time, suffix, packed)
  local id = string.format('%s%d.%d%s', FORM.EVENT_PART, time, transaction.revision, suffix)
  local reference = require('pieces').make(transaction, id, packed)
  require('retention').keep(transaction, 'past', reference)
  return reference
end

function parts.move_values_out(transaction, event)
  local values = {}
  for i, change in ipairs(event[EVENT.CHANGES]) do
    values[i] = { change[CHANGE.VALUE], change[CHANGE.PREVIOUS], change[CHANGE.TOTAL] }
    change[CHANGE.VALUE], change[CHANGE.PREVIOUS] = FORM.NOT_KEPT, FORM.NOT_KEPT
    change[CHANGE.TOTAL] = change[CHANGE.TOTAL] and ''
  end
  event[EVENT.EXTRAS] = event[EVENT.EXTRAS] or {}
  event[EVENT.EXTRAS].values = keep(transaction, event[EVENT.TIME_US], '', pack(values))
end

function parts.keep_continuation(transaction, time_us, number, changes, is_last)
  keep(transaction, time_us, '.' .. number, pack({ changes, is_last }))
end

-- Keeps the changes that deferred work has made, as the next Continuation (events.py) of the newest event.
function parts.continue(transaction, changes, is_last)
  local number = tonumber(require('transaction').get(transaction, 'continuations') or 0)
  transaction.writes.continuations = not is_last and tostring(number + 1)
  if run.full then return end
  parts.keep_continuation(transaction, transaction.execution.head.changed_us, number, changes, is_last)
end

return parts
