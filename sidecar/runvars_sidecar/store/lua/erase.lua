-- Removes an execution with its history and marker.
--
-- Command  {5, ''}
-- Outcome  {0, existed}

local execution = require('execution')

return function()
  local existed = execution.head.state ~= 0
  -- A watch that waits for the execution to begin keeps its stub.
  if existed then
    execution.finish(0)
    execution.forget()
  end
  return { 0, existed }
end
