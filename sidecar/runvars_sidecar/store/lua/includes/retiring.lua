-- Hands the value of a record that is being replaced over to history, and returns what history shows for it.
-- While Redis is full it is freed instead, so that deleting makes room.

local retention = require('retention')
local run = require('run')

return function(transaction, old)
  local stored = old.text
  if old.kind ~= '' then
    local lines = require('lines')
    stored = lines.is_all_in_record(old) and FORM.LINES .. old.kind .. old.text
      or retention.old_container(transaction, old)
  end
  local is_reference = string.byte(stored) == FORM.REFERENCE
  if run.full then
    if is_reference then retention.drop(transaction, stored) end
    return FORM.NOT_KEPT
  end
  -- An earlier state of a container is worked out from its last, so any read may need that.
  if is_reference then retention.keep(transaction, 'past', stored, old.kind == '' and old.revision or 0) end
  -- The merges that this call left for later will not be made, so that is not what the variable held.
  return transaction.unmerged and transaction.unmerged[old.id] and FORM.PARTIAL .. stored or stored
end
