-- What the script does for an execution that is encrypted. It has no key, and sealing.py has the forms that it sees.
--
-- The head's `keys` has the ids of the keys that the execution has been written under, with spaces between, and
-- FORM.NO_KEY among them if it began in the clear. A sealed name is spelled differently under each. So a batch brings
-- the execution's `respellings`, which give for each name in it the spellings under the other keys. If its sidecar
-- lacks one of the keys, they are `true` instead, and nothing may be written or looked up by name. They never give a
-- name in the clear: clear_names.lua deals with those.

local run = require('run')

local LEASE_MS, NONE = 250, {}

local sealing = {}

function sealing.note_key(execution, key)
  local head = execution.head
  local listed = head.keys == '' and execution.live and FORM.NO_KEY or head.keys
  if not string.find(listed, key, 1, true) then head.keys = listed == '' and key or listed .. ' ' .. key end
end

function sealing.refusal(execution)
  return { OUTCOME.REFUSED, 'ENCRYPTION_KEY_MISSING', { found = execution.head.keys } }
end

-- For a write to a live execution that has respellings: its refusal, or else nil and any status that it must wait with.
function sealing.admit(execution, command)
  if execution.respellings == true then return sealing.refusal(execution) end
  return nil, require('clear_names').prepare(execution, command)
end

local function respellings_of(execution, name)
  return execution.respellings and execution.respellings[name] or NONE
end

-- The first true result of `look` for another spelling of a name.
function sealing.find(execution, name, look)
  for _, other in ipairs(respellings_of(execution, name)) do
    local found = look(other)
    if found then return found end
  end
end

function sealing.is_same(execution, name, stored)
  return name == stored or sealing.find(execution, name, function(other) return other == stored end)
end

-- A step's or a label's name, and what follows that.
function sealing.split(text)
  local stop = string.find(text, FORM.NAME_ENDS, 1, true) or #text
  return string.sub(text, 1, stop), string.sub(text, stop + 1)
end

-- What a command has to ask its sidecar. It goes on, though it won't be answered, so that one reply has it all.
local function questions_of(view)
  view.questions = view.questions or { miscounts = {}, arrays = {} }
  return view.questions
end

-- Notes a Miscount (outcomes.py).
function sealing.note_miscount(transaction, number, place, found)
  table.insert(questions_of(transaction).miscounts, { number - 1, place.scope, found })
end

-- Notes that a sealed step has met an array, and does not say which index it is.
function sealing.note_array(view, path, depth)
  questions_of(view).arrays[path] = depth
end

-- Puts a view's questions in the batch's reply, and returns the status. `items` are the mutations or targets.
function sealing.ask(view, items)
  local execution, arrays = view.execution, {}
  for number, item in ipairs(items) do
    local depth = item.path and view.questions.arrays[item.path]
    if depth then arrays[#arrays + 1] = { number - 1, depth - 1 } end
  end
  if #arrays > 0 then
    execution.arrays = arrays
    return STATUS.MET_ARRAYS
  end
  -- Other sidecars are kept off until the call has come again with its sums.
  require('leases').take_if_free(execution, run.sidecar, LEASE_MS)
  execution.miscounts = view.questions.miscounts
  return STATUS.MISCOUNTED
end

return sealing
