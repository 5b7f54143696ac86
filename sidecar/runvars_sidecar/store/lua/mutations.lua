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
local SET, INCREMENT, APPEND, DELETE = 1, 2, 3, 5
local MERGED_AT_ONCE, MERGING_BUDGET = 2000, 3 * run.BUDGET -- keys and work in one call; more is left to a chore

-- What the mutations of one call share. Until its chores are done, an object's keys can't be looked up and its text
-- is not yet its value; `unsettled` has, by id, the most that they may add to it.
local call = { revision = 0, node = '', room_for_previous = 0, keys_left = 0, merge_until = 0, unsettled = false }
local later = {}
local mutations = { call = call }

function mutations.begin(node)
  call.revision, call.node, call.unsettled = execution.head.revision + 1, node, false
  call.room_for_previous, call.keys_left = run.max_value_bytes, MERGED_AT_ONCE
  call.merge_until = run.spent + MERGING_BUDGET
  if later[1] then later = {} end
  return later
end

function mutations.leave_for_later(chore, id, bytes)
  later[#later + 1], later.bytes = chore, (later.bytes or 0) + bytes
  call.unsettled = call.unsettled or {}
  call.unsettled[id] = (call.unsettled[id] or 0) + bytes
end

function mutations.mismatch(old, mutation)
  error({ 'TYPE_MISMATCH', mutation[4], string.sub(old.kind .. string.sub(old.text, 1, 1), 1, 1), mutation[1] })
end

-- Frees a record that is being replaced, and returns its value for history, or false if that is too large.
local function retire(old)
  if not old then return '' end
  local previous = false
  if old.size <= call.room_for_previous and not (call.unsettled and call.unsettled[old.id]) then
    call.room_for_previous = call.room_for_previous - old.size
    previous = old.id == 0 and old.text or variables.whole(old)
  end
  if old.id ~= 0 then variables.free(old, later) end
  return previous
end
mutations.retire = retire

-- Each operation returns the new record, then for history the value and the previous value, then the total or count.

local function set(mutation, old)
  local previous, text = retire(old), mutation[6]
  if mutation[7] == '' then return variables.of_text(text, call.revision, call.node), text, previous end
  local new, chore = require('lines').install(mutation, 6, call.revision, call.node)
  if chore then mutations.leave_for_later(chore, new.id, 0) end
  return new, variables.whole(new), previous
end

local function increment(mutation, old)
  local before, by = old and old.text or '0', mutation[6]
  local total
  if #before <= 15 and #by <= 15 and not find(before, '[^-%d]') and not find(by, '[^-%d]') and before ~= '' then
    total = string.format('%d', before + by)
  elseif old and (old.kind ~= '' or not find(before, '^[-%d]')) then
    mutations.mismatch(old, mutation)
  else
    total = require('decimal')(before, by) or error({ 'NUMBER_OUT_OF_RANGE', mutation[4] })
    run.spent = run.spent + 10 + #total / 10
  end
  return record_of(call.revision, #total, 0, 0, call.node, '', total), by, old and before or '', total
end

function mutations.any_adds(list)
  for _, mutation in ipairs(list) do
    if mutation[1] ~= DELETE then return true end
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
    local new, value, previous, figure
    if operation == SET then
      new, value, previous = set(mutation, old)
    elseif operation == INCREMENT then
      new, value, previous, figure = increment(mutation, old)
    elseif operation == DELETE then
      new, value, previous = false, '', retire(old)
    else
      local growth = require('growth')
      new, value, previous, figure = (operation == APPEND and growth.append or growth.merge)(mutation, old, place)
    end
    if old or new then variables.store(place, name, old, new) end
    results[i] = { distance, old and old.node, figure or 0 }
    changes[i] = { operation, place.scope, name, old_revision, value, previous, figure or 0 }
  end
  return results, changes
end

return mutations
