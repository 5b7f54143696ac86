-- The state hash and the sorted set of names, seen through a cache that holds every write until `flush`.
-- Lua has no rollback, so this is what lets a refused call change nothing.
--
-- A field's value is a string, false if absent, or a decoded variable record, which is never changed in place.

local run = require('run')

local call, pack, unpack_values = redis.call, cmsgpack.pack, cmsgpack.unpack
local ARGUMENTS = 4000 -- `unpack` fails at 8,000

local stage = {}
local state_key, names_key, cache, dirty, listed, journal, journaled

function stage.open(state, names)
  state_key, names_key, cache, dirty, listed, journal, journaled = state, names, {}, {}, {}, {}, 0
end

function stage.get(field)
  local value = cache[field]
  if value == nil then
    value = call('HGET', state_key, field)
    cache[field] = value
    run.spent = run.spent + 3 + (value and #value / 300 or 0)
  end
  return value
end

-- Fetches in one step what `get` would fetch one by one.
function stage.prefetch(fields)
  for first = 1, #fields, ARGUMENTS do
    local values = call('HMGET', state_key, unpack(fields, first, math.min(first + ARGUMENTS - 1, #fields)))
    for i = 1, #values do
      local field, value = fields[first + i - 1], values[i]
      if cache[field] == nil then cache[field] = value end
      run.spent = run.spent + 1 + (value and #value / 300 or 0)
    end
  end
end

function stage.record(revision, size, count, id, node, kind, text)
  return { revision = revision, size = size, count = count, id = id, node = node, kind = kind, text = text }
end

function stage.get_record(field)
  local value = stage.get(field)
  if type(value) == 'string' then
    value = stage.record(unpack_values(value))
    cache[field] = value
  end
  return value
end

local function note(where, key, value)
  journal[journaled + 1], journal[journaled + 2], journal[journaled + 3] = where, key, where[key]
  journaled = journaled + 3
  where[key] = value
end

function stage.put(field, value)
  note(cache, field, value)
  if not dirty[field] then note(dirty, field, true) end
  run.spent = run.spent + 2
end

-- Adds a variable's key to the sorted set of names, or removes it.
function stage.list(key, present)
  note(listed, key, present)
end

function stage.begin()
  journaled = 0
end

function stage.rollback()
  for i = journaled - 2, 1, -3 do
    journal[i][journal[i + 1]] = journal[i + 2]
  end
  journaled = 0
end

-- Runs a command over any number of arguments, and returns its last reply.
function stage.call_with_all(command, key, arguments)
  local reply
  for first = 1, #arguments, ARGUMENTS do
    reply = call(command, key, unpack(arguments, first, math.min(first + ARGUMENTS - 1, #arguments)))
  end
  return reply
end

local function flush_names(expires_at)
  local added, removed = {}, {}
  for key, present in pairs(listed) do
    if present then
      added[#added + 1] = '0'
      added[#added + 1] = key
    else
      removed[#removed + 1] = key
    end
  end
  listed = {}
  stage.call_with_all('ZREM', names_key, removed)
  if stage.call_with_all('ZADD', names_key, added) then call('PEXPIREAT', names_key, expires_at) end
end

function stage.flush(expires_at)
  local written, n, removed = {}, 0, nil
  for field in pairs(dirty) do
    local value = cache[field]
    if value then
      if type(value) == 'table' then
        value = pack(value.revision, value.size, value.count, value.id, value.node, value.kind, value.text)
      end
      written[n + 1], written[n + 2] = field, value
      n = n + 2
    else
      removed = removed or {}
      removed[#removed + 1] = field
    end
  end
  dirty = {}
  stage.call_with_all('HSET', state_key, written)
  if removed then stage.call_with_all('HDEL', state_key, removed) end
  if next(listed) then flush_names(expires_at) end
end

return stage
