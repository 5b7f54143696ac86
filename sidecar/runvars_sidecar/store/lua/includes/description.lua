-- The Description (outcomes.py) of an execution or its marker.

local executions = require('execution')
local run = require('run')
local transactions = require('transaction')

return function(execution)
  local head = execution.head
  local reason, left, size, history_bytes = '', executions.marker_until(head) - run.now, 0, 0
  if execution.live and head.state ~= STATE.COMPLETED then
    reason, left = transactions.get(execution, 'reason') or '', math.min(head.expires_at - run.now, head.ttl or run.ttl)
    size, history_bytes = head.size + head.result_bytes, head.event_bytes
    if transactions.get(execution, 'ledger') then
      local spare = require('retention').spare(transactions.begin(execution))
      history_bytes = history_bytes + math.max(spare - head.result_bytes, 0)
    end
  end
  return {
    head.id, head.state, reason, head.workflow, head.revision, head.started_us, head.changed_us, math.max(left, 0),
    size, history_bytes
  }
end
