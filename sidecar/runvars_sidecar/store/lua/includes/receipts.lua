-- The first outcome under each idempotency key, in the field `r<digest of the key>`, for the execution's whole life.

local transactions = require('transaction')

local receipts = {}

-- The outcome for a repeat of the key, if this is one. `receipt` is a Receipt (commands.py).
function receipts.replay(execution, receipt)
  local function kept_under(key)
    return transactions.get(execution, 'r' .. key)
      or execution.respellings and require('clear_names').receipt(execution, key)
  end
  local packed = kept_under(receipt.key)
    or execution.respellings and require('sealing').find(execution, receipt.key, kept_under)
  if not packed then return nil end
  local shape, whole, outcome = cmsgpack.unpack(packed)
  -- An export without secrets has no digest of a secret's whole request, from which that could be guessed.
  local may_differ, is_same = receipt.first_wins or whole == '', require('sealing').is_same
  if not (is_same(execution, receipt.shape, shape) and (may_differ or is_same(execution, receipt.whole, whole))) then
    return { OUTCOME.REFUSED, 'IDEMPOTENCY_KEY_REUSED', { revision = outcome[WRITTEN.REVISION] } }
  end
  if outcome[WRITTEN.SECRECY] == SECRECY.WITHHELD then return { OUTCOME.REFUSED, 'SECRET_WITHHELD' } end
  outcome[WRITTEN.REPLAYED] = true
  return outcome
end

function receipts.keep(transaction, receipt, outcome)
  local packed = cmsgpack.pack(receipt.shape, receipt.whole, outcome)
  transaction.writes['r' .. receipt.key] = packed
  transaction.size = transaction.size + #packed + FORMAT.FIELD_OVERHEAD
end

return receipts
