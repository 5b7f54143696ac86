-- Taking and ending an execution's lease, which holds other sidecars' writers back for a moment (admission.lua).

local run = require('run')

local leases = {}

function leases.take(execution, holder, milliseconds)
  local head = execution.head
  head.lease, head.lease_until, execution.changed = holder, run.now + milliseconds, true
end

function leases.take_if_free(execution, holder, milliseconds)
  if execution.live and execution.head.lease_until <= run.now then leases.take(execution, holder, milliseconds) end
end

function leases.give_up(execution)
  if execution.head.lease == run.sidecar then execution.head.lease_until, execution.changed = 0, true end
end

return leases
