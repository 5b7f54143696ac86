-- Follows a path into a variable, to read a part of it or to have an operation edit one.
--
-- A step is a JSON string, or a sealed one. It is a key in an object, and in an array it must spell an index. A sealed
-- one is followed by its index only once the script has said that it met an array (commit/indexes.py).
--
-- A site is where an edit is made: the `mutation`, its `number` in the call, the variable's `place`, and the `steps`
-- so far, with each index as a number from the front. Afterwards it has how many steps `reached` something, or -1 with
-- no variable, whether the last `existed`, and the `position` of a member that was removed.

local members = require('members')
local records = require('records')
local run = require('run')

local LONGEST_INDEX, NO_PATH = 15 + 2, {}

local paths = {}

-- The spot (members.lua) that a step leads to, if any, and the step as a site has it.
local function step_into(view, container, step)
  local digits
  if string.byte(step) < 32 then step, digits = require('sealing').split(step) end
  if container.kind == '{' then return members.by_lead(view, container, '\n' .. step .. '\t'), step end
  local index = tonumber(digits or #step <= LONGEST_INDEX and string.match(step, '^"(%-?%d+)"$') or '')
  index = index and (index < 0 and index + container.count or math.abs(index))
  if not index or index < 0 or index >= container.count then return nil end
  return members.by_index(view, container, index), index
end

-- Asks for the index if a path's step is sealed without one and has met an array. Returns whether it asked.
local function asks_for_index(view, container, path, depth)
  if container.kind ~= '[' or string.sub(path[depth], -1) ~= FORM.NAME_ENDS then return false end
  require('sealing').note_array(view, path, depth)
  return true
end

local function has_clear_keys(view, record)
  return view.execution.respellings and require('clear_names').are_keys_of(view, record)
end

-- Goes as far as containers lead. Returns what is there, or nil if the path leads nowhere, and the steps taken.
function paths.find(view, record, path)
  for depth, step in ipairs(path) do
    if record.kind == '' then return record, depth - 1 end
    if view.execution.respellings == true then error(require('sealing').refusal(view.execution)) end
    if run.sealed then
      if asks_for_index(view, record, path, depth) then return nil, depth end
      if has_clear_keys(view, record) then return record, depth - 1 end
    end
    local spot = step_into(view, record, step)
    if view.execution.head.keys ~= '' then
      if spot then members.check_count(record, spot) end
      -- An altered key would pass for an absent one, so the sidecar is given the lines that no index vouches for.
      if not spot and record.kind == '{' then return members.last_lines(record), depth - 1 end
    end
    if not spot then return nil, depth end
    record = records.of_member(view, spot.value)
  end
  return record, #path
end

-- A container to change in place of a record, or nil if the sidecar has to split that first. Without a `kind`, either
-- will do, and a missing one is an object.
local function opened(transaction, site, record, kind)
  if not record then
    local container = records.empty(kind or '{')
    container.may_be_json = true
    return container
  end
  local found = records.first_character(record)
  kind = kind or (found == '[' and '[' or '{')
  if found ~= kind then error(records.mismatch(record, site.mutation, site.steps)) end
  local needs_sealing = run.sealed and has_clear_keys(transaction, record)
  if record.kind == '' or needs_sealing then
    return require('splitting').split(transaction, site, record, found, needs_sealing)
  end
  local container = records.copy(record)
  if transaction.unindexed then require('key_index').follow(transaction, container) end
  return container
end

-- What stands for a record in its parent's line. A small container that was JSON becomes that again.
local function as_member(transaction, record, spot)
  if record.kind == '' then return record.text end
  local is_small = record.size <= FORMAT.INLINE_CONTAINER and not string.find(record.text, '[\2\6\7]')
  if is_small and record.may_be_json and not transaction.keeps_containers then
    local json = require('small_json').of(record)
    if not spot or members.has_room(spot, json) then return json end
  end
  return records.as_node(transaction, record)
end

-- Writes what an edit has made of each step's member into the container above it. Returns the variable's record.
local function write_back(transaction, site, containers, spots, new)
  for depth = #containers, 1, -1 do
    local container, spot = containers[depth], spots[depth]
    local is_node = spot and require('nodes').is_reference(spot.value, 1)
    local is_done = is_node and new and require('nodes').change_container_in_place(transaction, spot.value, new)
    if is_node and not is_done then require('nodes').free(transaction, spot.value, 1) end
    if spot and new then
      if not is_done then members.replace(transaction, container, spot, as_member(transaction, new, spot)) end
    elseif spot then
      site.position = members.position_of(spot)
      members.remove(transaction, container, spot)
    elseif new then
      members.add(transaction, container, '\n' .. site.steps[depth] .. '\t' .. as_member(transaction, new), 1)
    end
    new = (new or depth <= site.reached + 1) and container
  end
  return new
end

-- Runs an operation (operations.lua) at the mutation's path, in the variable whose record is `old`. If the operation
-- needs a container of some `kind`, it gets one that it may change. Returns what the operation does, but with the
-- whole variable's record, or else nil if the sidecar has been asked for something.
function paths.edit(transaction, site, old, apply, kind)
  local mutation, steps, containers, spots, record = site.mutation, {}, {}, {}, old
  site.steps, site.reached = steps, old and 0 or -1
  for depth, step in ipairs(mutation.path or NO_PATH) do
    local container = opened(transaction, site, record)
    if not container or run.sealed and asks_for_index(transaction, container, mutation.path, depth) then return nil end
    local spot, resolved = step_into(transaction, container, step)
    if not resolved then error(records.mismatch(container, mutation, steps)) end
    containers[depth], spots[depth], steps[depth] = container, spot or false, resolved
    record = spot and records.of_member(transaction, spot.value) or false
    if spot then site.reached = depth end
  end
  site.existed = record and true
  if kind then
    record = opened(transaction, site, record, kind)
    if not record then return nil end
  end
  local new, value, previous, length_before, total, growth, taken = apply(transaction, mutation, record, site)
  new = write_back(transaction, site, containers, spots, new)
  if new then new.revision, new.node = transaction.revision, transaction.node end
  return new, value, previous, length_before, total, growth, taken
end

return paths
