-- Work that a call has committed to but that is too long for one script: indexing or freeing a large container,
-- merging very many keys, closing a large scope, dropping many old values.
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

-- `work` has the name of a `task` below, and whatever that needs. It goes last, unless it `is_first`.
function deferred.add(transaction, work, is_first)
  transaction.deferred = transaction.deferred or listed(transaction)
  table.insert(transaction.deferred, is_first and 1 or #transaction.deferred + 1, work)
end

function deferred.commit(transaction)
  local any = #transaction.deferred > 0
  transaction.writes.deferred = any and cmsgpack.pack(transaction.deferred)
  transaction.execution.head.has_deferred = any
end

-- Each task does a little of its work, and returns true once that is finished. It adds to `changes` what the call's
-- event had no room for, with the scope of each in full.
local TASKS = {}

function TASKS.discard(...) return require('discard').work(...) end
function TASKS.index(...) return require('key_index').work(...) end
function TASKS.merge(...) return require('merging').work(...) end

function TASKS.close(transaction, work, changes)
  local names_key = KEYS[transaction.execution.keys + KEY.NAMES]
  local keys = redis.call('ZRANGEBYLEX', names_key, work.low, work.high, 'LIMIT', 0, 100)
  for _, key in ipairs(keys) do
    local change = require('close_scope').delete(transaction, key, 0)
    changes[#changes + 1] = change
    work.low, run.spent = '(' .. key, run.spent + 10 + #key / 100
    if run.spent > run.BUDGET then break end
  end
  return #keys == 0
end

function TASKS.trim(transaction, work)
  return require('retention').shorten_all(transaction, work)
end

local function is_part_of_an_event(work)
  return work.task == 'merge' or work.task == 'close'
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
    require('event_parts').continue(transaction, changes, is_last)
  end
  transactions.commit(transaction)
  return #list == 0
end

return deferred
