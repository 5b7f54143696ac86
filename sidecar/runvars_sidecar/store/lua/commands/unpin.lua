-- Unpin: ends a read that took several steps, and drops what was kept only for it.

local pins = require('pins')
local run = require('run')

return function(execution, command)
  if run.read_only then return { OUTCOME.DONE } end
  pins.remove(execution, command.reader)
  local pinned = execution.live and require('pieces').read_ledger(execution).queues.pinned
  if pinned and pinned.bytes > 0 then execution.must_trim, execution.changed = true, true end
  return { OUTCOME.DONE }
end
