-- Merge. The keys that there is no time for are left as deferred work.
--
-- `transaction.pending` has, by variable, what a call has left of its merges: their `work` and `bytes`. Only
-- more merges can wait behind that, so the sidecar says that a merge must be made `at_once` if other edits follow it.

local members = require('members')
local records = require('records')
local run = require('run')
local transactions = require('transaction')
local variables = require('variables')

local find, sub = string.find, string.sub
local BUDGET = 3 * run.BUDGET -- which is enough for 2,000 small keys
local FIRST_LINE, NOTHING = 3, FORM.LINES .. '{'

local merging = {}

local old_lines, new_lines = {}, {} -- shared by all merges, since growing a table is slow

-- Gives a key another value, and returns the stored value that history shows for the old one.
local function overwrite(transaction, object, spot, value)
  local old = spot.value
  if string.byte(old) == FORM.REFERENCE then require('retention').keep_member(transaction, old) end
  members.replace(transaction, object, spot, value)
  return old
end

-- Writes the lines of `patch` from `start` on into an object, until the work done reaches `stop_at`. Returns where the
-- next line begins, and the stored value of the lines that were overwritten.
local function write_lines(transaction, object, patch, start, stop_at)
  local overwritten, added, room = 0, 0, members.room_at_the_end(object)
  while start <= #patch and run.spent < stop_at do
    local tab = find(patch, '\t', start, true)
    local lead, stop = sub(patch, start, tab), (find(patch, '\n', tab, true) or #patch + 1) - 1
    local spot = members.by_lead(transaction, object, lead)
    if spot then
      overwritten = overwritten + 1
      old_lines[overwritten] = lead .. overwrite(transaction, object, spot, sub(patch, tab + 1, stop))
    else
      added, room, run.spent = added + 1, room - (stop + 1 - start), run.spent + 3
      new_lines[added] = sub(patch, start, stop)
    end
    start = stop + 1
    if added > 0 and (room <= 0 or start > #patch or run.spent >= stop_at) then
      members.add(transaction, object, table.concat(new_lines, '', 1, added), added)
      added, room = 0, members.room_at_the_end(object)
    end
  end
  return start, NOTHING .. table.concat(old_lines, '', 1, overwritten)
end

-- Defers the lines of a patch from `start` on.
local function leave_for_later(transaction, site, start)
  local mutation, field = site.mutation, FORM.PATCH .. transactions.serial(transaction)
  local key = variables.key_of(site.place, mutation.name)
  local rest = sub(mutation.value, start)
  local bytes = require('nodes').measure(rest, 0)
  local work = { task = 'merge', key = key, path = mutation.path, patch = field, start = start }
  transaction.writes[field] = mutation.value
  if transaction.execution.respellings then require('merge_spellings').keep(transaction, work, rest) end
  require('deferred').add(transaction, work)
  transaction.pending = transaction.pending or {}
  local pending = transaction.pending[key] or { work = {}, bytes = 0 }
  table.insert(pending.work, work)
  pending.bytes, transaction.pending[key], site.pending = pending.bytes + bytes, pending, pending
  -- This counts as if every key were new.
  transaction.promised_bytes, transaction.continued = (transaction.promised_bytes or 0) + bytes, true
end

function merging.merge(transaction, mutation, object, site)
  local patch, length_before, start, previous = mutation.value, object.count, FIRST_LINE, NOTHING
  if find(patch, '\2', 1, true) then require('pieces').each_in(transaction, patch, require('pieces').hold) end
  local at_once = mutation.at_once
  if not site.pending then
    start, previous = write_lines(transaction, object, patch, start, at_once and site.stop_at or BUDGET)
  end
  if start <= #patch then
    if at_once then error(records.too_much_work(mutation)) end
    leave_for_later(transaction, site, start)
    previous, object.may_be_json = FORM.PARTIAL .. previous, nil
  end
  return object, patch, site.existed and previous or '', length_before
end

-- What is pending for a mutation's variable, if anything. A mutation that replaces the variable abandons it.
function merging.pending_for(transaction, mutation, place)
  local key = variables.key_of(place, mutation.name)
  local pending = transaction.pending[key]
  if pending and mutation.operation ~= OPERATION.MERGE then
    for _, work in ipairs(pending.work) do
      work.abandoned = true
    end
    transaction.pending[key] = nil
  end
  return pending
end

-- Does a little of a deferred merge, and adds its Change to `changes`. Returns whether it is finished.
function merging.work(transaction, work, changes)
  local patch = transactions.get(transaction, work.patch) or ''
  local old, place, name = variables.by_key(transaction, work.key)
  if old and not work.abandoned then
    local function carry_on(_, _, object)
      local length_before = object.count
      local previous
      work.start, previous = write_lines(transaction, object, patch, work.start, run.spent + run.BUDGET / 2)
      return object, '', previous, length_before
    end
    local site = { mutation = { name = name, path = work.path }, place = place }
    local execution = transaction.execution
    local of_the_batch = execution.respellings
    execution.respellings = work.spellings and require('merge_spellings').of(transaction, work)
    local new, _, previous, length_before = require('paths').edit(transaction, site, old, carry_on, '{')
    execution.respellings = of_the_batch
    new.node, new.secrecy = old.node, old.secrecy
    variables.store(transaction, place, name, old, new)
    changes[#changes + 1] = {
      OPERATION.MERGE, 0, name, old.revision, '', previous, length_before, '', place.scope, 0, site.steps, site.reached
    }
    if old.secrecy then require('secrets').mark(changes[#changes], old.secrecy) end
    if work.start <= #patch then return false end
  else
    require('pieces').each_in(transaction, sub(patch, work.start), function(_, reference)
      require('retention').keep(transaction, 'past', reference)
    end)
  end
  transaction.writes[work.patch] = false
  if work.spellings then require('merge_spellings').drop(transaction, work) end
  return true
end

return merging
