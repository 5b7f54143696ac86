-- A variable's Secrecy (model/secrecy.py) is in its record, and in each Change to it. Without one it is absent.
-- The field `has_secrets` is there once any variable has been secret.

local NO_STEPS = {}

local secrets = {}

-- Marks a Change (events.py). Lua packs a list with a gap as a map, so the fields before the mark are filled in.
function secrets.mark(change, secrecy)
  change[CHANGE.LENGTH_BEFORE], change[CHANGE.TOTAL] = change[CHANGE.LENGTH_BEFORE] or 0, change[CHANGE.TOTAL] or ''
  change[CHANGE.BELOW], change[CHANGE.GROWTH] = change[CHANGE.BELOW] or '', change[CHANGE.GROWTH] or 1
  change[CHANGE.STEPS], change[CHANGE.REACHED] = change[CHANGE.STEPS] or NO_STEPS, change[CHANGE.REACHED] or 0
  change[CHANGE.POSITION], change[CHANGE.SECRECY] = change[CHANGE.POSITION] or 0, secrecy
  return change
end

-- Raises unless a mutation of a variable whose value was withheld needs nothing of that.
function secrets.check_replaces(mutation)
  local operation = mutation.operation
  if mutation.path or (operation ~= OPERATION.SET and operation ~= OPERATION.DELETE) then
    error({ OUTCOME.REFUSED, 'SECRET_WITHHELD', { name = mutation.name } })
  end
end

-- Marks what a mutation has made. A variable stays secret until it is deleted.
--
-- Hidden names, such as that of `$output`, are replaced by every task. One is secret only if this call says so or has
-- written a secret, which its value may repeat.
function secrets.follow(transaction, mutation, old, new, change)
  local before, is_hidden = old and old.secrecy, string.byte(mutation.name) == 1
  local inherits = is_hidden and transaction.wrote_a_secret or not is_hidden and before
  local after = mutation.secrecy or inherits and SECRECY.SECRET
  if new and after then new.secrecy, transaction.wrote_a_secret = after, true end
  if new and after and not before then transaction.writes.has_secrets = '1' end
  if before or after then
    secrets.mark(change, math.max(before or 0, after or 0))
    transaction.has_secrets = true
  end
end

local function may_be_secret(execution, scope, targets)
  if not (execution.live and require('transaction').get(execution, 'has_secrets')) then return false end
  local variables = require('variables')
  for _, target in ipairs(targets or {}) do
    local record = variables.find(execution, variables.place_of(scope), unpack(target))
    if record and record.secrecy then return true end
  end
  return not targets
end

-- The refusal for a Write whose Evaluation (commands.py) failed. Its usual words may quote what it would have written.
function secrets.evaluation_failed(execution, command)
  local evaluation = command.evaluation
  local is_hidden = evaluation.if_secret and may_be_secret(execution, command.scope, evaluation.targets)
  local refusal = is_hidden and evaluation.if_secret or evaluation.refusal
  return { OUTCOME.REFUSED, 'EVALUATION_FAILED', { refusal = refusal } }
end

return secrets
