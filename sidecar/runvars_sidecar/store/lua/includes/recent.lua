-- The `recent` hash: short-lived notes that must outlast a run, and that hold none of its values.
--
--   <client id>  the highest sequence number that a client's write has had here (resends.lua)
--   deleted      when a run under this id was last deleted, in microseconds
--   readers      the reads in progress, and the revision that each one needs (pins.lua)
--   parts        how much of a copy has been made (import.lua)

local run = require('run')

local call = redis.call
local recent = {}

function recent.get(execution, field)
  return call('HGET', KEYS[execution.keys + KEY.RECENT], field)
end

-- Writes a note. If it is new, or with `renew`, the hash is made to last for at least `lifetime` more.
function recent.put(execution, field, text, lifetime, renew)
  local key = KEYS[execution.keys + KEY.RECENT]
  if (call('HSET', key, field, text) == 1 or renew) and call('PEXPIREAT', key, run.now + lifetime, 'NX') == 0 then
    call('PEXPIREAT', key, run.now + lifetime, 'GT')
  end
end

function recent.remove(execution, field)
  call('HDEL', KEYS[execution.keys + KEY.RECENT], field)
end

function recent.deleted_at(execution)
  return tonumber(recent.get(execution, 'deleted') or 0)
end

return recent
