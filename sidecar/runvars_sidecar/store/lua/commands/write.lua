-- Write: the single path of mutations, closing a scope and lifecycle events, with resends, receipts and guards.

local admission = require('admission')
local executions = require('execution')
local resends = require('resends')
local revision = require('revision')
local run = require('run')

local function decide(execution, command)
  local receipt, evaluation = command.receipt, command.evaluation
  if execution.respellings and execution.live then
    local refusal, status = require('sealing').admit(execution, command)
    if refusal or status then return refusal, status end
  end
  local outcome = receipt and require('receipts').replay(execution, receipt)
  if outcome then return outcome end
  if command.lifecycle then return require('lifecycle').record(execution, command) end
  if evaluation then
    if evaluation.guards and not require('guards')(execution, evaluation) then return nil, STATUS.CONFLICT end
    if evaluation.refusal then return require('secrets').evaluation_failed(execution, command) end
    if evaluation.abstain then
      local secrecy = evaluation.reads_secrets and SECRECY.SECRET
      return { OUTCOME.WRITTEN, evaluation.revision, true, {}, evaluation.memo, secrecy }
    end
  end
  if run.full and (command.adds or not execution.live) then return { OUTCOME.REFUSED, 'STORE_FULL' } end
  if command.closes_scope then executions.save(execution) end
  return revision(execution, command, receipt, evaluation and evaluation.errors and { errors = evaluation.errors })
end

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  local head = execution.head
  -- A resend is looked up first. Whatever has happened to the execution since, it may have been applied.
  local outcome = command.lifecycle and require('lifecycle').repeated(execution, command.lifecycle)
    or resends.settled(execution, command)
  if not outcome then
    outcome = admission.refusal(execution, command)
    if not outcome then
      if admission.is_leased_to_another(head) then return nil, STATUS.LEASED end
      local status
      outcome, status = decide(execution, command)
      if not outcome then return nil, status end
    end
    resends.keep(execution, command, outcome)
  end
  if execution.live and head.state ~= STATE.COMPLETED then
    if outcome[1] == OUTCOME.WRITTEN then executions.renew(execution) end
    if command.ends_lease then require('leases').give_up(execution) end
  end
  return outcome
end
