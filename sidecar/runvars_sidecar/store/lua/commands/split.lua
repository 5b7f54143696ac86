-- Split: stores as containers the values that unsplit.lua asked for, where they have not changed since.

local admission = require('admission')
local lines = require('lines')
local run = require('run')
local transactions = require('transaction')
local variables = require('variables')

return function(execution, command)
  if run.read_only then return nil, STATUS.CANNOT_WRITE end
  if not (execution.live and admission.descends_from(execution, command.token)) then return { OUTCOME.DONE } end
  local transaction = transactions.begin(execution)
  -- While Redis is full the pieces have not been uploaded, and the call that needs this is refused anyway.
  for _, item in ipairs(run.full and {} or command.values) do
    local old, place = variables.find(transaction, variables.place_of(item.scope), item.name, true)
    if old and old.revision == item.revision and old.kind == '' then
      local new = lines.install(transaction, item.container, old.revision, old.node)
      variables.store(transaction, place, item.name, old, new)
      -- The event of the Set still shows the value that was stored whole.
      if old.in_pieces > 0 then require('retention').keep(transaction, 'past', old.text, old.revision) end
      run.spent = run.spent + old.size / 200
    end
  end
  transactions.commit(transaction)
  if execution.head.lease == require('unsplit').LEASE then execution.head.lease_until = 0 end
  return { OUTCOME.DONE }
end
