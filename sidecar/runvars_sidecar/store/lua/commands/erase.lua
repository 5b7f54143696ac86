-- Erase: removes an execution with its history, marker and tombstone, and notes that this was meant.

local executions = require('execution')
local run = require('run')

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  local head = execution.head
  local existed = head.state ~= STATE.ABSENT
  if existed and command.token ~= '' and not require('tokens').is_from_this_run(execution, command.token) then
    return require('tokens').refusal(command.token)
  end
  if execution.is_copy then
    redis.call('UNLINK', KEYS[execution.keys + KEY.RECENT])
  else
    local deleted_at = string.format('%d', math.max(run.microseconds, head.changed_us))
    require('recent').sweep(execution)
    require('recent').put(execution, 'deleted', deleted_at, LIFETIME.ENDED, true)
  end
  -- A watch that waits for the execution to begin keeps its marker.
  if existed then
    executions.finish(execution, 0)
    redis.call('UNLINK', KEYS[execution.keys + KEY.MARKER])
    execution.head = require('head').new(head.id)
    if head.state >= STATE.COMPLETED and not execution.is_copy then require('tombstones').remove(execution) end
    require('group').notice(execution)
  end
  return { OUTCOME.ERASED, existed }
end
