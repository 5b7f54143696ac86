-- Finds the nearest scope of many names at once. From a deep scope, a command for each name and scope takes too long.

local run = require('run')
local variables = require('variables')

local FEW = 32

-- Those of the names whose suffixes are given that a place may hold, and their fields.
local function candidates(execution, place, suffixes)
  local low = place.scope .. '\0'
  local names_key = KEYS[execution.keys + KEY.NAMES]
  local held = redis.call('ZRANGEBYLEX', names_key, '[' .. low, '(' .. place.scope .. '\1', 'LIMIT', 0, FEW)
  local names, fields = {}, {}
  if #held < FEW then
    for _, key in ipairs(held) do
      local name = string.sub(key, #low + 1)
      if suffixes[name] then names[#names + 1], fields[#fields + 1] = name, place.prefix .. suffixes[name] end
    end
  else
    local count, prefix = 0, place.prefix
    for name, suffix in pairs(suffixes) do
      count = count + 1
      names[count], fields[count] = name, prefix .. suffix
    end
  end
  return names, fields
end

-- For each of the names, {place, how many scopes out}, where the search for it may begin. It sees only what is saved.
return function(execution, place, names)
  local suffixes, starts, distance = {}, {}, 0
  for _, name in ipairs(names) do
    suffixes[name] = variables.suffix_of(name)
  end
  while place.scope ~= '' do
    local asked, fields = candidates(execution, place, suffixes)
    for first = 1, #fields, 4000 do
      local last = math.min(first + 3999, #fields)
      for i, packed in ipairs(redis.call('HMGET', KEYS[execution.keys + KEY.STATE], unpack(fields, first, last))) do
        if packed then
          local name = asked[first + i - 1]
          starts[name], suffixes[name], execution.cache[fields[first + i - 1]] = { place, distance }, nil, packed
        end
      end
    end
    place, distance, run.spent = variables.parent_of(place), distance + 1, run.spent + 10 + #fields
  end
  local at_the_run = { place, distance }
  for name in pairs(suffixes) do
    starts[name] = at_the_run
  end
  return starts
end
