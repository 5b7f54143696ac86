-- Asks the sidecar to split the arrays and objects that a Set left whole and that a call is about to add to.
--
-- Only the sidecar can parse them. So the call goes unanswered, the batch's reply carries the values, and the sidecar
-- sends a Split first. Meanwhile a lease keeps other writers off.

local records = require('records')
local run = require('run')
local variables = require('variables')

local LEASE_MS, ROOM = 1000, 2 * 1024 * 1024

local unsplit = { LEASE = 'split' }

-- Asks for one variable, and for as many more as fit that the command does the same to. Returns the status.
function unsplit.ask(execution, command, first)
  local asked, seen, room = {}, {}, ROOM
  local function add(record, place, name)
    if not seen[record] and (room >= record.size or #asked == 0) then
      asked[#asked + 1] = { place.scope, name, record.revision, record.text }
      seen[record], room = true, room - record.size - #place.scope
    end
  end
  add(first.record, first.place, first.mutation.name)
  local caller, stop_at = variables.place_of(command.scope), run.spent + run.BUDGET
  local kind = records.first_character(first.record)
  for _, mutation in ipairs(command.mutations) do
    if mutation.operation == first.mutation.operation and run.spent < stop_at then
      local record, place = variables.find(execution, caller, mutation.name, mutation.where == WHERE.LOCAL)
      if record and record.kind == '' and records.first_character(record) == kind then
        add(record, place, mutation.name)
      end
    end
  end
  local head = execution.head
  if head.lease_until <= run.now then
    head.lease, head.lease_until, execution.changed = unsplit.LEASE, run.now + LEASE_MS, true
  end
  execution.to_split = asked
  return STATUS.SPLIT
end

return unsplit
