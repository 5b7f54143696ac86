-- Names that were stored in the clear, before their execution was sealed.
--
-- A sealing sidecar never sends a name in the clear to be looked for, since it may be a new one. So the script shows
-- what it holds, and the sidecar seals that:
--
--   an object's keys  The whole object is stored again, sealed, before its first edit (splitting.lua). So its keys are
--                     all in the clear or all sealed. Until then, a read that leads into it is given the whole of it.
--   labels' values    They are put in the reply, and the next batch's respellings (sealing.lua) have their sealed
--                     spellings, the first of which is under the key that seals.
--   receipts          Likewise for their digests, once and a page at a time. Each receipt gets an alias, in the field
--                     `a<its sealed key>`, which has its key in the clear and then its other two digests sealed. It is
--                     not renamed, or a copy's scan could miss it. The field `aliased` says how far this has come.

local run = require('run')
local sealing = require('sealing')
local transactions = require('transaction')

local byte, sub, get = string.byte, string.sub, transactions.get
local DIGEST_LENGTH, NAME, ALL = 24, byte(FORM.NAME), 'all'

local clear_names = {}

-- Whether a sealing sidecar may meet any.
local function are_possible(execution)
  local keys = execution.head.keys
  return execution.respellings and (keys == '' or sub(keys, 1, #FORM.NO_KEY) == FORM.NO_KEY)
end

-- Whether a record is an object whose keys a sealing sidecar can't look up.
function clear_names.are_keys_of(view, record)
  if not are_possible(view.execution) or record.size <= 2 then return false end
  if record.kind ~= '{' then return record.kind == '' and require('records').first_character(record) == '{' end
  return byte(require('members').by_index(view, record, 0).value) ~= NAME
end

-- Asks for the spellings of some names, unless the batch has them all. Returns whether it asked.
local function ask_for(execution, names)
  for _, name in ipairs(names) do
    if not execution.respellings[name] then
      execution.clear_names = names
      return true
    end
  end
end

local function label_values(execution)
  local values = {}
  for value in string.gmatch(execution.head.labels, '\n[^=]*=([^\n]*)') do
    if byte(value) ~= NAME then values[#values + 1] = value end
  end
  return values
end

-- Gives aliases to the receipts in the next page of the state hash, or asks for what that needs.
local function alias_a_page(execution)
  local cursor, fields = unpack(redis.call(
    'HSCAN', KEYS[execution.keys + KEY.STATE], get(execution, 'aliased') or '0', 'MATCH', 'r*', 'COUNT', 300
  ))
  local names, spellings = {}, execution.respellings
  for i = 1, #fields, 2 do
    if #fields[i] == 1 + DIGEST_LENGTH then
      local _, shape, whole = cmsgpack.unpack_limit(fields[i + 1], 2)
      names[#names + 1], names[#names + 2], names[#names + 3] = sub(fields[i], 2), shape, whole
    end
  end
  run.spent = run.spent + 300 + 3 * #names
  if ask_for(execution, names) then return end
  for i = 1, #names, 3 do
    local key, shape, whole = spellings[names[i]][1], spellings[names[i + 1]][1], spellings[names[i + 2]][1]
    sealing.note_key(execution, sub(key, 2, 1 + #FORM.NO_KEY))
    execution.writes['a' .. key] = names[i] .. cmsgpack.pack(shape, whole)
  end
  execution.writes.aliased = cursor == '0' and ALL or cursor
end

-- Gets ready for a write's receipt and labels to be compared. Returns a status if the write must come again.
function clear_names.prepare(execution, command)
  if not are_possible(execution) then return nil end
  if command.receipt and get(execution, 'aliased') ~= ALL then
    -- From now on a sidecar with no key adds no receipt.
    sealing.note_key(execution, command.key)
    execution.changed = true
    repeat
      alias_a_page(execution)
    until execution.clear_names or execution.writes.aliased == ALL or run.spent > run.BUDGET
    return STATUS.MET_CLEAR_NAMES
  end
  local change = command.lifecycle
  local compares_labels = change and change.labels and change.event == LIFECYCLE.STARTED
  return compares_labels and ask_for(execution, label_values(execution)) and STATUS.MET_CLEAR_NAMES or nil
end

-- The packed receipt that a sealed key is an alias of, with its digests sealed.
function clear_names.receipt(execution, key)
  local alias = are_possible(execution) and get(execution, 'a' .. key)
  if not alias then return nil end
  local packed = get(execution, 'r' .. sub(alias, 1, DIGEST_LENGTH))
  return sub(alias, DIGEST_LENGTH + 1) .. sub(packed, cmsgpack.unpack_limit(packed, 2) + 1)
end

return clear_names
