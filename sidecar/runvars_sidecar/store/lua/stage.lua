-- The state hash and the sorted set of names, seen through a cache that holds every write until `flush`.
-- Lua has no rollback, so this is what lets a refused call change nothing.
--
-- A field's value is a string, false if absent, or a decoded variable record, which is never changed in place.

local run = require('run')

local call, pack, unpack_values, type, unpack = redis.call, struct.pack, struct.unpack, type, unpack
local RECORD = '<dI4I4dI4c0s' -- and then the text
local ARGUMENTS = 4000 -- `unpack` fails at 8,000

local stage = {}
local state_key, names_key, cache, listed
-- Each write since the last flush, as its table, its key and what that held before. Executions share these two.
local journal, journaled, arguments = {}, 0, {}

function stage.open(state, names)
  state_key, names_key, cache, listed, journaled = state, names, {}, nil, 0
end

local function get(field)
  local value = cache[field]
  if value == nil then
    value = call('HGET', state_key, field)
    cache[field] = value
    run.spent = run.spent + (value and 2 + #value / 400 or 2)
  end
  return value
end
stage.get = get

local function record(revision, size, count, id, node, kind, text)
  return { revision = revision, size = size, count = count, id = id, node = node, kind = kind, text = text }
end
stage.record = record

function stage.get_record(field)
  local value = get(field)
  if type(value) == 'string' then
    local revision, size, count, id, node, kind, rest = unpack_values(RECORD, value)
    value = record(revision, size, count, id, node, kind, string.sub(value, rest))
    cache[field] = value
  end
  return value
end

function stage.put(field, value)
  local n = journaled
  journal[n + 1], journal[n + 2], journal[n + 3], journaled = cache, field, cache[field], n + 3
  cache[field] = value
  run.spent = run.spent + 2
end

-- Adds a variable's key to the sorted set of names, or removes it.
function stage.list(key, present)
  local n = journaled
  listed = listed or {}
  journal[n + 1], journal[n + 2], journal[n + 3], journaled = listed, key, listed[key], n + 3
  listed[key] = present
  run.spent = run.spent + 3
end

-- A place that `rollback` can go back to, until the next flush.
function stage.mark()
  return journaled
end

function stage.rollback(mark)
  for i = journaled - 2, mark + 1, -3 do
    journal[i][journal[i + 1]] = journal[i + 2]
  end
  journaled = mark
end

-- Runs a command over any number of arguments, and returns its last reply.
local function call_with_all(command, key, list, count)
  local reply
  for first = 1, count, ARGUMENTS do
    reply = call(command, key, unpack(list, first, count - first < ARGUMENTS and count or first + ARGUMENTS - 1))
  end
  return reply
end
stage.call_with_all = call_with_all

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
  listed = nil
  call_with_all('ZREM', names_key, removed, #removed)
  if call_with_all('ZADD', names_key, added, #added) then call('PEXPIREAT', names_key, expires_at) end
end

-- Writes the head and all that is staged. What was written leaves the cache, so each field is written once.
function stage.flush(head, expires_at)
  local n, removed = 2, nil
  arguments[1], arguments[2] = 'head', head
  for i = 1, journaled, 3 do
    local field = journal[i + 1]
    local value = journal[i] == cache and cache[field]
    if value then
      if type(value) == 'table' then
        local node = value.node
        value = pack(RECORD, value.revision, value.size, value.count, value.id, #node, node, value.kind) .. value.text
      end
      arguments[n + 1], arguments[n + 2], n, cache[field] = field, value, n + 2, nil
    elseif journal[i] == cache and cache[field] == false then
      removed = removed or {}
      removed[#removed + 1], cache[field] = field, nil
    end
  end
  journaled = 0
  call_with_all('HSET', state_key, arguments, n)
  if removed then call_with_all('HDEL', state_key, removed, #removed) end
  if listed then flush_names(expires_at) end
end

return stage
