-- Stands in for every command on an execution that is not stored in this format, and leaves that untouched.

local run = require('run')

return function(execution, command)
  local found = execution.other_format
  local format = string.byte(found.head)
  if format > FORMAT.NUMBER then
    -- The sidecar that upgraded it may have applied the first copy of a resend.
    local reason = (command.resent_after_ms or 0) > 0 and 'OUTCOME_UNKNOWN' or 'UNSUPPORTED_FORMAT'
    return { OUTCOME.REFUSED, reason, { format = format } }
  end
  if not command.observer then return nil, STATUS.OLD_FORMAT end
  local reason = found.live and redis.call('HGET', KEYS[execution.keys + KEY.STATE], 'reason') or ''
  return { OUTCOME.OLD_FORMAT, found.head, found.live or false, reason, run.now }
end
