-- For a write that was computed from a snapshot: whether all that it read, absences included, is still so.
--
-- An evaluation is a map of {token, revision, reads, everything, started_us, workflow, lease, memo, refusal, abstain}.
-- A read is {scope, local, name, scopes out, revision or 0}.

local execution = require('execution')
local variables = require('variables')

local guards = {}

local function holds(evaluation)
  local h = execution.head
  if not execution.descends_from(evaluation.token) then return false end
  if h.revision == evaluation.revision then return true end
  if evaluation.everything then return false end
  if evaluation.started_us and (evaluation.started_us ~= h.started_us or evaluation.workflow ~= h.workflow) then
    return false
  end
  for _, read in ipairs(evaluation.reads) do
    local record, _, distance = variables.find(read[1], read[3], read[2])
    if (record and record.revision or 0) ~= read[5] or (record and distance ~= read[4]) then return false end
  end
  return true
end

-- The outcome, unless the write is to go ahead. A refusal or an answer that writes nothing needs no check: it was
-- true of the snapshot, which was taken during the call.
function guards.verdict(evaluation, conflict)
  if evaluation.refusal then return { 'EVALUATION_FAILED', evaluation.refusal } end
  if evaluation.abstain then return { 0, evaluation.revision, {}, evaluation.memo, true } end
  return not holds(evaluation) and conflict
end

return guards
