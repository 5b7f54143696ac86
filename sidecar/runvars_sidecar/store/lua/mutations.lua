-- The five mutations. After `begin`, which returns the list that collects chores, `run` stages them in order and
-- returns their results and changes, or raises a refusal.
--
-- A mutation is {operation, scope, local, name, if_revision, text, kind, size, count, parts}.
-- A result is {scopes out, the node that wrote before or false if absent, total or count before}.
-- A change is {operation, scope, name, previous revision, value, previous, total or count before}.

local execution = require('execution')
local run = require('run')
local stage = require('stage')
local variables = require('variables')

local record_of, find = stage.record, string.find
local MERGED_AT_ONCE, MERGING_BUDGET = 2000, 25 * run.BUDGET -- keys and work in one call; more is left to a chore

local mutations = {}
local revision, node, room_for_previous, keys_left, merge_until, unsettled
local later = {}

function mutations.begin(writer)
  revision, node, unsettled = execution.head.revision + 1, writer, nil
  room_for_previous, keys_left, merge_until = run.max_value_bytes, MERGED_AT_ONCE, run.spent + MERGING_BUDGET
  if later[1] then later = {} end
  return later
end

-- Until its chores are done, an object's keys can't be looked up and its text is not yet its value. `unsettled` has
-- the most that they may add to it.
local function leave_for_later(chore, id, bytes)
  later[#later + 1], later.bytes = chore, (later.bytes or 0) + bytes
  unsettled = unsettled or {}
  unsettled[id] = (unsettled[id] or 0) + bytes
end

-- Frees a record that is being replaced, and returns its value for history, or false if that is too large.
function mutations.retire(old)
  if not old then return '' end
  local previous = false
  if old.size <= room_for_previous and not (unsettled and unsettled[old.id]) then
    room_for_previous = room_for_previous - old.size
    previous = old.kind == '' and old.text or require('lines').whole(old)
  end
  if old.kind ~= '' then require('chores').discard(old, later) end
  return previous
end

local function expect(old, kind, mutation)
  if old and old.kind ~= kind then
    error({ 'TYPE_MISMATCH', mutation[4], string.sub(old.kind .. string.sub(old.text, 1, 1), 1, 1), mutation[1] })
  end
end

local function grown(old, kind, mutation)
  expect(old, kind, mutation)
  if old then return record_of(revision, old.size, old.count, old.id, node, kind, old.text) end
  return record_of(revision, 2, 0, require('lines').serial(), node, kind, '')
end

local function check_size(size, old, name)
  if size > run.max_variable_bytes and size > (old and old.size or 0) then
    error({ 'LIMIT_EXCEEDED', 'max_variable_bytes', size, name })
  end
end

-- Each operation returns the new record, then for history the value and the previous value, then the total or count.

local function set(mutation, old)
  local previous, text, kind = mutations.retire(old), mutation[6], mutation[7]
  if kind == '' then return record_of(revision, #text, 0, 0, node, '', text), text, previous end
  local lines, parts = require('lines'), mutation[10]
  local new = record_of(revision, mutation[8], mutation[9], lines.serial(), node, kind, text)
  if #parts == 0 then return new, kind .. text, previous end
  for i = 1, #parts, 2 do
    stage.put('p' .. new.id .. parts[i], parts[i + 1])
  end
  if kind == '{' and lines.sealed(new) > 0 then leave_for_later({ 'index', new.id, lines.sealed(new) }, new.id, 0) end
  return new, kind .. lines.read(new, 0, new.count, math.huge), previous
end

local function increment(mutation, old)
  local before, by = old and old.text or '0', mutation[6]
  if old and (old.kind ~= '' or not find(before, '^[-%d]')) then expect(old, 'number', mutation) end
  local total
  if #before <= 15 and #by <= 15 and not find(before, '[.eE]') and not find(by, '[.eE]') then
    total = string.format('%d', tonumber(before) + tonumber(by))
  else
    total = require('decimal')(before, by) or error({ 'NUMBER_OUT_OF_RANGE', mutation[4] })
    run.spent = run.spent + 10 + #total / 10
  end
  return record_of(revision, #total, 0, 0, node, '', total), by, old and before or '', total
end

local function append(mutation, old)
  local new = grown(old, '[', mutation)
  require('lines').add(new, '\n', mutation[6])
  check_size(new.size, old, mutation[4])
  return new, mutation[6], '', new.count - 1
end

local function merge(mutation, old, place)
  local lines, new, patch = require('lines'), grown(old, '{', mutation), mutation[6]
  local count, previous, overwritten, start = new.count, false, { '{' }, 1
  keys_left = keys_left - mutation[9]
  if keys_left >= 0 and not (unsettled and unsettled[new.id]) then
    while start <= #patch and run.spent < merge_until do
      start, overwritten[#overwritten + 1] = lines.merge_line(new, patch, start)
    end
  end
  if start <= #patch then
    local field = 'p' .. new.id .. 'm' .. lines.serial()
    stage.put(field, patch)
    leave_for_later({ 'merge', place.scope .. '\0' .. mutation[4], new.id, field, start }, new.id, #patch - start + 1)
    check_size(new.size + unsettled[new.id], old, mutation[4]) -- as if every key were new
  else
    check_size(new.size, old, mutation[4])
    previous = table.concat(overwritten)
    room_for_previous = room_for_previous - #previous
    if room_for_previous < -64 and #previous > 1 then previous = false end
  end
  return new, '{' .. patch, not old and '' or previous, count
end

local function delete(_, old)
  return false, '', mutations.retire(old)
end

local OPERATIONS = { set, increment, append, merge, delete }

function mutations.any_adds(list)
  for _, mutation in ipairs(list) do
    if OPERATIONS[mutation[1]] ~= delete then return true end
  end
  return false
end

function mutations.run(list)
  local results, changes = {}, {}
  for i = 1, #list do
    local mutation = list[i]
    local operation, name, if_revision = mutation[1], mutation[4], mutation[5]
    local old, place, distance = variables.find(mutation[2], name, mutation[3])
    local old_revision = old and old.revision or 0
    if if_revision and if_revision ~= old_revision then error({ 'REVISION_MISMATCH', name, old_revision }) end
    local new, value, previous, figure = OPERATIONS[operation](mutation, old, place)
    if old or new then variables.store(place, name, old, new) end
    results[i] = { distance, old and old.node, figure or 0 }
    changes[i] = { operation, place.scope, name, old_revision, value, previous, figure or 0 }
  end
  return results, changes
end

return mutations
