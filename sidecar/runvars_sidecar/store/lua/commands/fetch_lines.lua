-- FetchLines: reads on in a container that only history holds, as an observer, as much as fits one step.

local admission = require('admission')
local lines = require('lines')
local records = require('records')
local run = require('run')
local transactions = require('transaction')

return function(execution, command)
  if execution.is_gone then return admission.refusal(execution, command) end
  if not admission.descends_from(execution, command.token) then return { OUTCOME.REFUSED, 'STATE_LOST' } end
  local packed = transactions.get(execution, command.id)
  if not packed then return { OUTCOME.LINES, FORM.NOT_KEPT, 0 } end
  local record = records.decode(packed)
  local parts, next_line, room = lines.read(execution, record, command.first, record.count, command.room)
  run.spent = run.spent + (command.room - room) / 200
  return { OUTCOME.LINES, parts, next_line < record.count and next_line or 0, command.room - room }
end
