-- An execution's labels are text: \n, and then key=value\n for each. With no labels it is empty.

local function is_same(execution, value, stored)
  local sealing = require('sealing')
  value, stored = sealing.split(value), sealing.split(stored)
  -- A value that is stored in the clear has respellings of its own (clear_names.lua).
  return sealing.is_same(execution, value, stored) or sealing.is_same(execution, stored, value)
end

-- The labels after some changes, in which an empty value removes one. Returns nil if that makes too many.
return function(execution, changes)
  local labels = execution.head.labels
  for key, value in pairs(changes) do
    local start = string.find(labels, '\n' .. key .. '=', 1, true)
    local line = value == '' and '' or key .. '=' .. value .. '\n'
    if start then
      local stop = string.find(labels, '\n', start + 1, true)
      if not (execution.respellings and is_same(execution, value, string.sub(labels, start + #key + 2, stop - 1))) then
        labels = string.sub(labels, 1, start) .. line .. string.sub(labels, stop + 1)
      end
    else
      labels = (labels == '' and '\n' or labels) .. line
    end
  end
  if select(2, string.gsub(labels, '\n', '')) - 1 > FORMAT.MOST_LABELS then return nil end
  return labels == '\n' and '' or labels
end
