-- Removes an execution with its history and marker.
--
-- Command  {5, ''}
-- Outcome  {0, existed}

local execution = require('execution')
local run = require('run')

return function(command)
  local existed = execution.head.state ~= 0
  if existed and command[2] ~= '' and not execution.is_own(command[2]) then return { 'STATE_LOST' } end
  local deleted_at = math.max(run.microseconds, execution.head.changed_us)
  redis.call('HSET', execution.senders_key, 'deleted', string.format('%d', deleted_at))
  redis.call('PEXPIREAT', execution.senders_key, run.now + 3600 * 1000)
  -- A watch that waits for the execution to begin keeps its stub.
  if existed then
    execution.finish(0)
    execution.forget()
  end
  return { 0, existed }
end
