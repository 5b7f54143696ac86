-- Keeps a batch's respellings (sealing.lua) for a merge that is deferred, since any other batch may carry that on.
--
-- Those of the path are in the work. Those of the keys are beside the patch and in its order, in a line for each.

local transactions = require('transaction')

local find, gmatch = string.find, string.gmatch
local NAME = FORM.NAME .. '[^' .. FORM.NAME_ENDS .. ']*.'

local merge_spellings = {}

local function field_of(work)
  return work.patch .. 's'
end

-- `lines` are what is left of the patch.
function merge_spellings.keep(transaction, work, lines)
  local respellings, of_keys, of_path = transaction.execution.respellings, {}, {}
  for name in gmatch(lines, NAME) do
    if not respellings[name] then return end -- The execution has been sealed with no other key.
    of_keys[#of_keys + 1] = '\n' .. name .. table.concat(respellings[name])
  end
  for name in gmatch(table.concat(work.path or {}), NAME) do
    of_path[name] = respellings[name]
  end
  work.spellings, transaction.writes[field_of(work)] = { of_path = of_path, from = 1 }, table.concat(of_keys)
end

-- The respellings for the work's next step, which must ask for its keys in their order.
function merge_spellings.of(transaction, work)
  local text, kept = transactions.get(transaction, field_of(work)), work.spellings
  local function look_up(_, name)
    if kept.of_path[name] then return kept.of_path[name] end
    local others, _, last = {}, find(text, '\n' .. name, kept.from, true)
    kept.from = find(text, '\n', last, true) or #text + 1
    for other in gmatch(string.sub(text, last + 1, kept.from - 1), NAME) do
      others[#others + 1] = other
    end
    return others
  end
  return setmetatable({}, { __index = look_up })
end

function merge_spellings.drop(transaction, work)
  transaction.writes[field_of(work)] = false
end

return merge_spellings
