-- Work that a call has committed to but that is too long for one script: indexing or freeing a large value, merging
-- very many keys, closing a large scope.
--
-- Chores are kept in the field `chores`, and no command runs on the execution until they are done. So callers never
-- see one half done, Redis serves other executions in between, and any sidecar carries on where another stopped.

local execution = require('execution')
local lines = require('lines')
local run = require('run')
local stage = require('stage')
local variables = require('variables')

local chores = {}
local steps = {}
local queue, queue_of

local function queued()
  local h = execution.head
  if queue_of ~= h then
    queue, queue_of = h.has_chores and cmsgpack.unpack(stage.get('chores')) or {}, h
  end
  return queue
end

-- Chores are added only when the call that makes them has passed every check.
function chores.add(list)
  for _, chore in ipairs(list) do
    table.insert(queued(), chore)
    execution.head.has_chores = true
  end
end

-- Each step does a little of its chore, and returns true once that is finished.

function steps.discard(chore)
  local id, n = chore[2], chore[4] - 1
  local block = stage.get('p' .. id .. 'b' .. n)
  lines.drop_long_values(id, block)
  if chore[3] == '{' then lines.index(id, block, false) end
  stage.put('p' .. id .. 'b' .. n, false)
  chore[4] = n
  return n == 0
end

function steps.index(chore)
  local id, n = chore[2], chore[3] - 1
  lines.index(id, stage.get('p' .. id .. 'b' .. n), tostring(n))
  chore[3] = n
  return n == 0
end

function steps.merge(chore)
  local _, key, id, patch_field, start = unpack(chore)
  local old, place, name = variables.by_key(key)
  -- A later mutation of the same call may have replaced the variable.
  if old and old.id == id then
    local patch = stage.get(patch_field)
    local new = stage.record(old.revision, old.size, old.count, id, old.node, old.kind, old.text)
    local stop_at = run.spent + run.BUDGET / 2
    while start <= #patch and run.spent < stop_at do
      start = lines.merge_line(new, patch, start)
    end
    variables.store(place, name, old, new)
    chore[5] = start
    if start <= #patch then return false end
  end
  stage.put(patch_field, false)
  return true
end

function steps.close(chore)
  local keys = redis.call('ZRANGEBYLEX', execution.names_key, chore[2], chore[3], 'LIMIT', 0, 200)
  local stop_at, later = run.spent + run.BUDGET / 2, {}
  for _, key in ipairs(keys) do
    local record, place, name = variables.by_key(key)
    if record then
      variables.free(record, later)
      variables.store(place, name, record, false)
    end
    chore[2], run.spent = '(' .. key, run.spent + 4
    if run.spent > stop_at then break end
  end
  -- What this step set aside goes before the next step, which keeps the queue short.
  if #keys > 0 then later[#later + 1] = chore end
  chores.add(later)
  return true
end

-- Works until the budget is spent. Returns whether nothing is left.
function chores.work()
  local list = queued()
  repeat
    if steps[list[1][1]](list[1]) then table.remove(list, 1) end
  until #list == 0 or run.spent > run.BUDGET
  stage.put('chores', #list > 0 and cmsgpack.pack(list))
  execution.head.has_chores, execution.changed = #list > 0, true
  return #list == 0
end

return chores
