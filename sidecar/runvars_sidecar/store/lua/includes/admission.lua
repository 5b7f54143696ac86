-- Whether a command may go ahead: the execution's state, the caller's state tokens, and the lease.

local run = require('run')

local admission = {}

-- Whether a token is plainly good. Most are, and tokens.lua deals with the rest.
local function is_recent(execution, token)
  local head = execution.head
  return token == head.token or token == '' or token == head.previous_token or token == execution.good_token
end
admission.is_recent = is_recent

-- The refusal, if any, for a command with a `token`, and perhaps `remembered` and `must_exist`. Observers may see a
-- marker.
function admission.refusal(execution, command, observer)
  local head, token, remembered = execution.head, command.token, command.remembered
  local state = head.state
  if execution.is_gone then
    return { OUTCOME.REFUSED, 'COPY_GONE' }
  elseif state >= STATE.COMPLETED then
    local reason = state == STATE.COMPLETED and 'EXECUTION_COMPLETED' or 'EXECUTION_EXPIRED'
    return not observer and { OUTCOME.REFUSED, reason }
  elseif state ~= STATE.ABSENT and not execution.live then
    return { OUTCOME.REFUSED, 'STATE_LOST' }
  elseif not (is_recent(execution, token) or require('tokens').descends_from(execution, token)) then
    return require('tokens').refusal(token)
  elseif remembered and remembered ~= '' and require('tokens').shows_a_loss(execution, remembered) then
    return require('tokens').refusal(remembered)
  end
  return state == STATE.ABSENT and command.must_exist and { OUTCOME.REFUSED, 'EXECUTION_NOT_FOUND' }
end

-- A lease never holds back the sidecar that took it, which keeps its own calls in order.
function admission.is_leased_to_another(head)
  return head.lease_until > run.now and head.lease ~= run.sidecar
end

return admission
