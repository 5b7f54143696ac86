-- Hands the value of a record that is being replaced over to history, and returns what history shows for it.
-- While Redis is full that is nothing, and revision.lua has the old values dropped, so that deleting makes room.

local retention = require('retention')
local run = require('run')

return function(transaction, old)
  local stored = old.text
  if old.kind ~= '' then
    stored = require('lines').is_all_in_record(old) and FORM.LINES .. old.kind .. old.text
      or retention.old_container(transaction, old)
  end
  if string.byte(stored) == FORM.REFERENCE then
    -- An earlier state of a container is worked out from its last, so any read may need that.
    retention.keep(transaction, 'past', stored, old.kind == '' and old.revision or 0)
  end
  if run.full then return FORM.NOT_KEPT end
  -- What this call left for later will not be added now, so this is not all that the variable held.
  return transaction.pending and transaction.pending[old.id] and FORM.PARTIAL .. stored or stored
end
