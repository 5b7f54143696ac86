-- What a caller's state token tells of an execution's past. head.lua makes the tokens.

local run = require('run')
local transactions = require('transaction')

local tokens = {}

-- A token's epoch, revision and time, or nil if it is malformed.
local function parse(token)
  local epoch, revision, time = string.match(token, '^(%x+)%.(%x+)%.(%x+)$')
  if epoch then return epoch, tonumber(revision, 16), tonumber(time, 16) end
end

-- Whether the state that a token stands for is part of this execution's past. After a loss others make the same
-- revisions again, so a token also has the epoch and the time in which its revision was made.
function tokens.descends_from(execution, token)
  local head = execution.head
  if require('admission').is_recent(execution, token) then return true end
  local epoch, revision, time = parse(token)
  if not epoch then return false end
  if head.forgotten_at then return time >= head.started_us end -- which is all that a tombstone can tell
  local last = head.revision
  if epoch ~= head.epoch and execution.live then last = tonumber(transactions.get(execution, 'e' .. epoch) or 0) end
  if revision > last then return false end
  local made_at = require('kept_events').time_of(execution, revision)
  if made_at and made_at ~= time then return false end
  execution.good_token = token
  return true
end

-- Whether a token is from this run rather than an earlier one under its id, even if its state has been lost since.
function tokens.is_from_this_run(execution, token)
  local head, epoch, _, time = execution.head, parse(token)
  if not epoch or head.state == STATE.ABSENT then return false end
  return epoch == head.epoch or time >= head.started_us or transactions.get(execution, 'e' .. epoch)
end

-- A remembered token may be from an earlier run. That run was lost unless it was deleted, or unless it may have
-- completed so long ago that it has been forgotten.
function tokens.shows_a_loss(execution, token)
  if tokens.descends_from(execution, token) then return false end
  local _, _, time = parse(token)
  if not time or tokens.is_from_this_run(execution, token) then return true end
  local is_recent = time / 1000 + math.min(LIFETIME.ENDED, run.remember) > run.now
  return is_recent and time > require('recent').deleted_at(execution)
end

function tokens.refusal(token)
  return { OUTCOME.REFUSED, parse(token) and 'STATE_LOST' or 'INVALID_REQUEST' }
end

return tokens
