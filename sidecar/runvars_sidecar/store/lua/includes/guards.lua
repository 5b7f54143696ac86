-- For a write that was computed from a snapshot: whether all that it read, absences included, is still so.

local admission = require('admission')
local variables = require('variables')

-- `evaluation` is an Evaluation (commands.py).
return function(execution, evaluation)
  local head = execution.head
  if not admission.descends_from(execution, evaluation.token) then return false end
  if head.revision == evaluation.revision then return true end
  if evaluation.everything then return false end
  if evaluation.started_us and (evaluation.started_us ~= head.started_us or evaluation.workflow ~= head.workflow) then
    return false
  end
  for _, guard in ipairs(evaluation.guards) do
    local record, _, distance = variables.find(execution, variables.place_of(guard.scope), guard.name, guard.local_only)
    if (record and record.revision or 0) ~= guard.revision or (record and distance ~= guard.distance) then
      return false
    end
  end
  return true
end
