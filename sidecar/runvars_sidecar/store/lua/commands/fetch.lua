-- Fetch: reads variables by name and by ranges of keys, as much as fits one step.

local admission = require('admission')
local executions = require('execution')
local run = require('run')
local variables = require('variables')

local ENTRY = 100 -- what an answer costs besides its text, in bytes of room
local ABSENT = { 0, 0, '' }
local QUICKLY_READ = 256 * 1024 -- a size below which an execution is read before others can drop what that needs

-- The stored value of as much of a container as a target needs, how many steps that has taken, and the room left.
local function narrowed(execution, record, target, room)
  local steps = 0
  if target.path then record, steps = require('paths').find(execution, record, target.path) end
  if not record then return '', steps, room end
  if record.kind == '' then return record.text, steps, room - #record.text end
  local is_slice = target.offset and steps == #(target.path or '')
  local stored
  if not is_slice then
    stored, room = require('excerpts').whole(execution, record, room)
  elseif record.kind == '[' then
    stored, room = require('excerpts').slice(execution, record, target.offset, target.limit, room)
  else
    stored = '{}' -- which is enough to refuse the slice
  end
  return stored, is_slice and steps + 1 or steps, room
end

-- A Found (outcomes.py) for a first part of the targets.
local function by_name(execution, targets, room)
  local found, stop_at = {}, run.spent + 2 * run.BUDGET
  for i = 1, #targets do
    local target = targets[i]
    local place = variables.place_of(target.scope)
    local record, _, distance = variables.find(execution, place, target.name, target.local_only)
    if not record then
      found[i] = ABSENT
    elseif record.kind == '' then
      found[i], room = { record.revision, distance, record.text }, room - #record.text
    else
      local stored, steps
      stored, steps, room = narrowed(execution, record, target, room)
      found[i] = { record.revision, distance, stored, steps }
    end
    if record and record.secrecy then
      found[i][FOUND.STEPS], found[i][FOUND.SECRECY] = found[i][FOUND.STEPS] or 0, record.secrecy
    end
    room = room - ENTRY
    if room <= 0 or run.spent > stop_at then break end
  end
  return found, room
end

-- A Listed (outcomes.py) for each key in the range.
local function by_range(execution, range, room)
  executions.save(execution)
  local keys = variables.keys(execution, unpack(range)) or error({ OUTCOME.REFUSED, 'STATE_LOST' })
  local listed = {}
  for i, key in ipairs(keys) do
    local record = room > 0 and variables.by_key(execution, key)
    room = room - #key - ENTRY - (record and record.size - record.in_pieces or 0)
    if not (record and room > 0) or record.secrecy then
      listed[i] = { key }
    elseif record.kind == '' then
      listed[i] = { key, record.revision, record.text }
    else
      listed[i] = { key, record.revision, (require('excerpts').whole(execution, record, 2 * record.size + room)) }
    end
  end
  return listed, room
end

local function read(execution, command)
  local listed, found, room = {}, by_name(execution, command.targets, command.room)
  for i, range in ipairs(command.ranges or {}) do
    listed[i], room = by_range(execution, range, room)
  end
  run.spent = run.spent + (command.room - room) / 200
  return found, listed, command.room - room
end

return function(execution, command)
  local refusal = admission.refusal(execution, command, command.observer)
  if refusal then return refusal end
  local head, pin = execution.head, command.pin
  if not (command.watch and execution.live or executions.is_kept(execution)) then
    return { OUTCOME.FETCHED, head.revision, head.state, false, {}, {}, run.microseconds, head.workflow }
  end
  if command.lease_ms == 0 then
    require('leases').give_up(execution)
  elseif command.lease_ms then
    if run.read_only then return nil, STATUS.CANNOT_WRITE end
    if admission.is_leased_to_another(head) then return nil, STATUS.LEASED end
    require('leases').take(execution, run.sidecar, command.lease_ms)
  end
  if not command.observer then executions.renew(execution) end
  execution.left_nodes, execution.questions, execution.shown_serial = nil, nil, head.serial
  local ok, found, listed, size = pcall(read, execution, command)
  if not ok then return require('transaction').refusal_in(found) end
  if execution.questions then return nil, require('sealing').ask(execution, command.targets) end
  local pinned = pin ~= nil and not (run.read_only or execution.is_copy)
    and (pin.always or execution.left_nodes or head.size > QUICKLY_READ)
  if pinned then require('pins').add(execution, pin.reader, pin.revision or head.revision) end
  return {
    OUTCOME.FETCHED, head.revision, head.state, true, found, listed, head.started_us, head.workflow, pinned, size
  }
end
