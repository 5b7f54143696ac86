-- Work that a call has committed to but that is too long for one script: indexing or freeing a large container,
-- adding very many lines, closing a large scope, dropping many old values.
--
-- It is listed in the field `deferred`, and no command runs on the execution until it is done. So callers never see it
-- half done, Redis serves other executions in between, and any sidecar carries on where another stopped.

local run = require('run')
local transactions = require('transaction')

local get = transactions.get
local deferred = {}

local function listed(view)
  local packed = get(view, 'deferred')
  return packed and cmsgpack.unpack(packed) or {}
end

-- `work` has the name of a `task` below, and whatever that needs.
function deferred.add(transaction, work)
  transaction.deferred = transaction.deferred or listed(transaction)
  table.insert(transaction.deferred, work)
end

function deferred.commit(transaction)
  local any = #transaction.deferred > 0
  transaction.writes.deferred = any and cmsgpack.pack(transaction.deferred)
  transaction.execution.head.has_deferred = any
end

-- Each task does a little of its work, and returns true once that is finished. It adds to `changes` what the call's
-- event had no room for, with the scope of each in full.
local TASKS = {}

function TASKS.discard(transaction, work)
  local lines = require('lines')
  local field = lines.block_field(work.id, work.blocks - 1)
  local block = get(transaction, field)
  if block then
    lines.free_values(transaction, work.id, block)
    if work.kind == '{' then lines.index(transaction, work.id, block, false) end
  end
  transaction.writes[field], work.blocks, run.spent = false, work.blocks - 1, run.spent + 5
  return work.blocks == 0
end

function TASKS.index(transaction, work)
  work.blocks = work.blocks - 1
  local block = get(transaction, require('lines').block_field(work.id, work.blocks))
  if block then require('lines').index(transaction, work.id, block, tostring(work.blocks)) end
  return work.blocks == 0
end

-- Adds the lines of a patch to a container. Those of an append can overwrite nothing.
function TASKS.merge(transaction, work, changes)
  local lines, variables = require('lines'), require('variables')
  local old, place, name = variables.by_key(transaction, work.key)
  local patch = get(transaction, work.patch) or ''
  -- A later mutation of the same call may have replaced the variable.
  if old and old.id == work.id then
    local new = require('records').copy(old, old.revision, old.node)
    local previous
    if old.kind == '[' then
      work.start = #patch + 1
      lines.add(transaction, new, '\n', string.sub(patch, lines.FIRST + 1))
    else
      work.start, previous = lines.merge(transaction, new, patch, work.start, run.spent + run.BUDGET / 2)
    end
    variables.store(transaction, place, name, old, new)
    if previous then
      changes[#changes + 1] = { OPERATION.MERGE, 0, name, old.revision, '', previous, old.count, '', place.scope }
    end
    if work.start <= #patch then return false end
  else
    require('pieces').each_in(transaction, patch, function(_, reference)
      require('retention').keep(transaction, 'past', reference)
    end, work.start)
  end
  transaction.writes[work.patch] = false
  return true
end

function TASKS.close(transaction, work, changes)
  local names_key = KEYS[transaction.execution.keys + KEY.NAMES]
  local keys = redis.call('ZRANGEBYLEX', names_key, work.low, work.high, 'LIMIT', 0, 100)
  for _, key in ipairs(keys) do
    local change = require('close_scope').delete(transaction, key, 0)
    if not work.unrecorded then changes[#changes + 1] = change end
    work.low, run.spent = '(' .. key, run.spent + 10 + #key / 100
    if run.spent > run.BUDGET then break end
  end
  return #keys == 0
end

function TASKS.trim(transaction, work)
  return require('retention').shorten_all(transaction, work)
end

local function is_part_of_an_event(work)
  return (work.task == 'merge' or work.task == 'close') and not work.unrecorded
end

-- Works until the budget is spent. Returns whether nothing is left.
function deferred.work(execution)
  if run.read_only then return false end
  local transaction, changes = transactions.begin(execution), {}
  local list, continues_an_event = listed(transaction), false
  -- The call that left the work made the newest revision, since nothing has run after it.
  transaction.revision, transaction.deferred = execution.head.revision, list
  repeat
    local work = list[1]
    continues_an_event = continues_an_event or is_part_of_an_event(work)
    if TASKS[work.task](transaction, work, changes) then table.remove(list, 1) end
  until #list == 0 or run.spent > run.BUDGET
  if continues_an_event then
    local is_last = true
    for _, work in ipairs(list) do
      is_last = is_last and not is_part_of_an_event(work)
    end
    require('history').continue(transaction, changes, is_last)
  end
  transactions.commit(transaction)
  if #list == 0 and execution.head.state == STATE.COMPLETED then require('lifecycle').finish(execution) end
  return #list == 0
end

return deferred
