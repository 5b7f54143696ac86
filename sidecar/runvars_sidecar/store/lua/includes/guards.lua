-- For a write that was computed from what it read: whether all of that, absences included, is still so.

local variables = require('variables')

local function holds(execution, guard)
  local place, found = variables.place_of(guard[GUARD.SCOPE]), guard[GUARD.FOUND]
  local record, _, distance = variables.find(execution, place, guard[GUARD.NAME], guard[GUARD.LOCAL_ONLY])
  if not record then return found == 0 end
  if type(found) == 'string' then return record.kind == '' and record.text == found and not record.secrecy end
  return record.revision == found and distance == guard[GUARD.DISTANCE]
end

-- `evaluation` is an Evaluation (commands.py).
return function(execution, evaluation)
  local head, guards = execution.head, evaluation.guards
  if evaluation.token and not require('tokens').descends_from(execution, evaluation.token) then return false end
  if head.revision == evaluation.revision then return true end
  if evaluation.everything then return false end
  if evaluation.started_us and (evaluation.started_us ~= head.started_us or evaluation.workflow ~= head.workflow) then
    return false
  end
  for i = 1, #guards do
    if not holds(execution, guards[i]) then return false end
  end
  return true
end
