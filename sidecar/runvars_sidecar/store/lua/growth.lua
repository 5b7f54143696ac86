-- Append and merge: the mutations that add to an array or object. See mutations.lua for what they take and return.

local lines = require('lines')
local mutations = require('mutations')
local run = require('run')
local stage = require('stage')
local variables = require('variables')

local call = mutations.call
local growth = {}

-- The record to change: a copy of the old one, or an empty one.
local function grown(old, kind, mutation, place)
  if not old then return stage.record(call.revision, 2, 0, variables.serial(), call.node, kind, '') end
  if old.kind ~= kind then
    if variables.unsplit_kind(old) == kind then error({ 'UNSPLIT', { old, place, mutation[4] } }) end
    mutations.mismatch(old, mutation)
  end
  return stage.record(call.revision, old.size, old.count, old.id, call.node, kind, old.text)
end

local function check_size(size, old, name)
  if size > run.max_variable_bytes and size > (old and old.size or 0) then
    error({ 'LIMIT_EXCEEDED', 'max_variable_bytes', size, name })
  end
end

function growth.append(mutation, old, place)
  local new = grown(old, '[', mutation, place)
  lines.add(new, '\n', mutation[6])
  check_size(new.size, old, mutation[4])
  return new, mutation[6], '', new.count - 1
end

function growth.merge(mutation, old, place)
  local new, patch = grown(old, '{', mutation, place), mutation[6]
  local count, previous, start, bytes = new.count, { '{' }, 1, 0
  call.keys_left = call.keys_left - mutation[9]
  if call.keys_left >= 0 and not (call.unsettled and call.unsettled[new.id]) then
    while start <= #patch and run.spent < call.merge_until do
      local overwritten
      start, overwritten = lines.merge_line(new, patch, start)
      if overwritten then previous[#previous + 1], bytes = overwritten, bytes + #overwritten end
    end
  end
  call.room_for_previous = call.room_for_previous - bytes
  if start <= #patch then
    local field = 'p' .. new.id .. 'm' .. variables.serial()
    stage.put(field, patch)
    local chore = { 'merge', place.scope .. '\0' .. mutation[4], new.id, field, start }
    mutations.leave_for_later(chore, new.id, #patch - start + 1)
    check_size(new.size + call.unsettled[new.id], old, mutation[4]) -- as if every key were new
    previous = false
  else
    check_size(new.size, old, mutation[4])
    if call.room_for_previous < -64 and bytes > 0 then previous = false end
  end
  return new, { '{', patch }, not old and '' or previous, count
end

return growth
