-- Describes an execution or its marker, as an observer.
--
-- Command  {4, state token, must exist}
-- Outcome  {0, {id, state, reason, workflow, revision, started µs, changed µs, milliseconds left, size}}

local execution = require('execution')
local run = require('run')
local stage = require('stage')

return function(command)
  local refusal = execution.refusal(command, true)
  if refusal then return refusal end
  local h = execution.head
  local reason, left, size = '', execution.marker_until() - run.now, 0
  if execution.live then
    reason, left, size = stage.get('reason') or '', math.min(h.expires_at - run.now, h.ttl or run.ttl), h.size
  end
  return { 0, { h.id, h.state, reason, h.workflow, h.revision, h.started_us, h.changed_us, math.max(left, 0), size } }
end
