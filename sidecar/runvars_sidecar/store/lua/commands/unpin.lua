-- Unpin: ends a read that took several steps, and drops what was kept only for it.

local pins = require('pins')
local run = require('run')
local transactions = require('transaction')

return function(execution, command)
  if run.read_only then return { OUTCOME.DONE } end
  pins.remove(execution, command.reader)
  local packed = execution.live and transactions.get(execution, 'ledger')
  local pinned = packed and cmsgpack.unpack(packed).queues.pinned
  if pinned and pinned.bytes > 0 then execution.must_trim, execution.changed = true, true end
  return { OUTCOME.DONE }
end
