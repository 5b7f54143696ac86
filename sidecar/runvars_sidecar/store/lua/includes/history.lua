-- Adding to the history list, which has one Event (events.py) for each revision from the head's `oldest` on.
--
-- An event's values move to a piece if they are large, so that they can be dropped before the event is. An event that
-- is large even so is kept in the field #E<revision>, and the list has only {revision, microseconds, its size}. Every
-- string that enters Lua is hashed, so entries must be cheap to look at.

local run = require('run')

local call, pack = redis.call, cmsgpack.pack
local LARGE = 4096

local history = { ENTRY_OVERHEAD = 8 }

-- The entry for the transaction's event. Pass it to `add` once the transaction has committed.
function history.entry(transaction, event)
  if transaction.value_bytes > LARGE then require('event_parts').move_values_out(transaction, event) end
  local entry = pack(event)
  run.spent = run.spent + 8 + #entry / 200
  if #entry <= LARGE + 1024 then return entry, 0 end
  transaction.writes[FORM.LARGE_EVENT .. transaction.revision] = entry
  return pack({ transaction.revision, event[EVENT.TIME_US], #entry }), #entry
end

function history.add(execution, entry, bytes_elsewhere)
  local head, events = execution.head, execution.events
  if events then events[#events + 1] = entry else execution.events = { entry } end
  head.event_bytes = head.event_bytes + #entry + bytes_elsewhere + history.ENTRY_OVERHEAD
end

function history.save(execution, expires_at)
  local head, events, key = execution.head, execution.events, KEYS[execution.keys + KEY.HISTORY]
  local push_all = require('flush').call_with_all
  local length = push_all('RPUSH', key, events, #events)
  if length ~= head.revision - head.oldest + 1 then
    -- The list was lost or replaced behind our back, so only the new events can be trusted.
    call('UNLINK', key)
    length, head.oldest, head.event_bytes = push_all('RPUSH', key, events, #events), head.revision - #events + 1, 0
  end
  execution.events = nil
  if length == #events then call('PEXPIREAT', key, expires_at) end
  if head.event_bytes > run.max_history_bytes then require('kept_events').trim(execution) end
end

return history
