-- Finding, storing and removing variables.
--
-- A scope is its escaped segments, each followed by \1 (keys.py). A variable's key, which the sorted set of names
-- holds, is scope \0 name. Its record is {revision, size, count, id, node, kind, text}. With a kind, it is an array or
-- object in the form of lines.lua. With the kind '', its text is plain JSON, or if it has an id, only the first
-- character of the JSON in the field p<id>.
--
-- Where a value leaves the script it may be a list of pieces, since joining them here would hash them all again.

local execution = require('execution')
local stage = require('stage')

local OVERHEAD = 48 -- what a variable counts toward the execution's size, besides its key and value
local LONG_TEXT, LONG_KEY = 4096, 64

local variables = {}
local places = {}

local function parent_of(scope)
  local from_the_end = string.find(string.reverse(scope), '\1', 2, true)
  return from_the_end and string.sub(scope, 1, -from_the_end) or ''
end

-- A scope as {scope, prefix of its variables' fields, parent}. A long one is hashed, to keep its fields short.
local function place_of(scope)
  local place = places[scope]
  if not place then
    place = {
      scope = scope,
      prefix = #scope <= LONG_KEY and 'v' .. scope .. '\0' or 'V' .. redis.sha1hex(scope),
      parent = scope ~= '' and place_of(parent_of(scope)),
    }
    places[scope] = place
  end
  return place
end

local function suffix_of(name)
  return #name <= LONG_KEY and name or '\2' .. redis.sha1hex(name)
end

-- The nearest record of that name or false, its place or where a new one goes, and how many scopes out that is.
function variables.find(scope, name, only_here)
  local place, distance, suffix = places[scope] or place_of(scope), 0, suffix_of(name)
  while true do
    local record = stage.get_record(place.prefix .. suffix)
    if record or only_here or not place.parent then return record, place, distance end
    place, distance = place.parent, distance + 1
  end
end

-- The record with this key, its place and its name.
function variables.by_key(key)
  local split = string.find(key, '\0', 1, true)
  local name = string.sub(key, split + 1)
  local record, place = variables.find(string.sub(key, 1, split - 1), name, true)
  return record, place, name
end

-- A number that names no field of this execution yet.
function variables.serial()
  local h = execution.head
  h.serial = h.serial + 1
  return h.serial
end

-- A record for plain JSON. A number always stays in its record, for increments.
function variables.of_text(text, revision, node)
  if #text <= LONG_TEXT or string.find(text, '^[-%d]') then
    return stage.record(revision, #text, 0, 0, node, '', text)
  end
  local id = variables.serial()
  stage.put('p' .. id, text)
  return stage.record(revision, #text, 0, id, node, '', string.sub(text, 1, 1))
end

-- The opening bracket, if this is an array or object that is still plain JSON.
function variables.unsplit_kind(record)
  return record.kind == '' and string.match(record.text, '^[[{]')
end

-- The whole value: plain JSON, or a kind followed by lines.
function variables.whole(record)
  if record.kind ~= '' then return require('lines').whole(record) end
  return record.id == 0 and record.text or stage.get('p' .. record.id)
end

-- Frees the fields of a record that is no longer stored, and adds to `chores` what must be left for later.
function variables.free(record, chores)
  if record.kind ~= '' then
    require('lines').free(record, chores)
  elseif record.id ~= 0 then
    stage.put('p' .. record.id, false)
  end
end

-- Replaces the record `old` with `new`. Either may be false.
function variables.store(place, name, old, new)
  local h = execution.head
  h.size = h.size + (new and new.size or 0) - (old and old.size or 0)
  if not (old and new) then
    local sign = new and 1 or -1
    h.size, h.variables = h.size + sign * (#place.scope + #name + OVERHEAD), h.variables + sign
    stage.list(place.scope .. '\0' .. name, new and true)
  end
  stage.put(place.prefix .. suffix_of(name), new)
end

-- Up to `count` keys between two bounds of ZRANGEBYLEX, or nil if the sorted set is not the one that belongs here.
-- It sees only what is saved.
function variables.keys(low, high, count)
  if redis.call('ZCARD', execution.names_key) ~= execution.head.variables then return nil end
  return redis.call('ZRANGEBYLEX', execution.names_key, low, high, 'LIMIT', 0, count)
end

return variables
