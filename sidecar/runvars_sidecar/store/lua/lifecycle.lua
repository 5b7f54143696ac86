-- Lifecycle events. A write's particulars are then {lifecycle, reason, ttl, keep_history, workflow, must_be_new},
-- and its one mutation, if any, stores the workflow's input.

local describe = require('describe')
local execution = require('execution')
local run = require('run')
local stage = require('stage')
local variables = require('variables')

local STARTED, COMPLETED = 1, 6
local STATE_AFTER = { [2] = 2, [3] = 1, [4] = 3, [5] = 4, [6] = 5 } -- from the proto's Lifecycle to its State
local COMPLETED_MARKER = 3600 * 1000
local FOR_WATCHERS = 10 * 1000

local lifecycle = {}

-- An outcome with the execution's description in place of its results.
local function described(replayed)
  return { 0, execution.head.revision, describe({ 0, '', true })[2], '', replayed }
end

function lifecycle.repeated(event)
  local again = event.lifecycle == COMPLETED and execution.head.state == execution.COMPLETED
  return again and described(true)
end

-- Drops from a STARTED all that the execution already has. Returns whether anything is left to record.
local function fills_in(command, event)
  local h = execution.head
  if h.workflow ~= '' then event.workflow = nil end
  if h.ttl then event.ttl = nil end
  if h.keep_history then event.keep_history = nil end
  local input = command[12][1]
  if input and variables.find('', input[4], true) then command[12] = {} end
  return not h.started or event.workflow or event.ttl or event.keep_history or command[12][1]
end

local function complete()
  local h = execution.head
  require('retries').flush()
  h.keep_history = h.keep_history or run.keep_history
  h.expires_at, h.size = run.now + math.max(COMPLETED_MARKER, h.keep_history), 0
  execution.finish(run.now + math.max(h.keep_history, h.watched_until > run.now and FOR_WATCHERS or 0))
  execution.save_marker()
end

function lifecycle.record(command, commit)
  local h, event = execution.head, command[14]
  if event.if_state then
    local holds = false
    for _, state in ipairs(event.if_state) do
      holds = holds or state == h.state
    end
    if not holds then
      local outcome = described(false)
      outcome[6] = true
      return outcome
    end
  end
  if event.lifecycle == STARTED then
    if event.must_be_new and execution.live then return { 'EXECUTION_EXISTS' } end
    if not fills_in(command, event) then
      execution.renew()
      return described(true)
    end
  end
  if run.full and event.lifecycle ~= COMPLETED then return { 'STORE_FULL' } end
  local outcome = commit(command, { lifecycle = event.lifecycle, reason = event.reason })
  if outcome[1] ~= 0 then return outcome end

  h.workflow, h.ttl = event.workflow or h.workflow, event.ttl or h.ttl
  h.keep_history = event.keep_history or h.keep_history
  execution.renew(event.ttl)
  if event.lifecycle == STARTED then
    h.started = true
  else
    h.state = STATE_AFTER[event.lifecycle]
    stage.put('reason', event.reason or false)
  end
  if event.lifecycle == COMPLETED then complete() end
  return described(false)
end

return lifecycle
