-- Write: the single path of mutations, closing a scope and lifecycle events, with resends, receipts and guards.

local admission = require('admission')
local executions = require('execution')
local resends = require('resends')
local revision = require('revision')
local run = require('run')

local CONFLICT = { OUTCOME.REFUSED, 'CONFLICT' }

local function decide(execution, command)
  local receipt, evaluation = command.receipt, command.evaluation
  local outcome = receipt and require('receipts').replay(execution, receipt)
  if outcome then return outcome end
  if command.lifecycle then return require('lifecycle').record(execution, command) end
  if evaluation then
    -- A refusal or an answer that writes nothing needs no check: it was true of the snapshot, taken during the call.
    if evaluation.refusal then return { OUTCOME.REFUSED, 'EVALUATION_FAILED', { refusal = evaluation.refusal } } end
    if evaluation.abstain then return { OUTCOME.WRITTEN, evaluation.revision, true, {}, evaluation.memo } end
    if not require('guards')(execution, evaluation) then return CONFLICT end
  end
  if run.full and (command.adds or not execution.live) then return { OUTCOME.REFUSED, 'STORE_FULL' } end
  if command.closes_scope then executions.save(execution) end
  return revision(execution, command, receipt, evaluation and evaluation.errors and { errors = evaluation.errors })
end

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  local head, lease = execution.head, command.evaluation and command.evaluation.lease
  -- A resend is looked up first. Whatever has happened to the execution since, it may have been applied.
  local outcome = command.lifecycle and require('lifecycle').repeated(execution, command.lifecycle)
    or resends.settled(execution, command)
  if not outcome then
    outcome = admission.refusal(execution, command)
    if not outcome then
      if admission.is_leased_against(head, lease) then return nil, STATUS.LEASED end
      local status
      outcome, status = decide(execution, command)
      if not outcome then return nil, status end
    end
    if outcome ~= CONFLICT then resends.keep(execution, command, outcome) end
  end
  if execution.live and head.state ~= STATE.COMPLETED then
    if outcome[1] == OUTCOME.WRITTEN then executions.renew(execution) end
    if lease == head.lease then head.lease_until, execution.changed = 0, true end
  end
  return outcome
end
