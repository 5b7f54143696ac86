-- Reading and trimming the history list, which history.lua describes.

local run = require('run')

local call = redis.call
local MOST_TRIMMED = 4000 -- in one script; later writes carry on

local kept = {}

-- The field and size of the large event that an entry stands for, if it does.
local function stands_for(entry)
  if string.byte(entry) ~= 0x93 then return nil, 0 end
  local revision, _, size = unpack(cmsgpack.unpack(entry))
  return FORM.LARGE_EVENT .. revision, size
end

-- An entry's packed event, or false if Redis has lost it.
function kept.event_of(execution, entry)
  local field = stands_for(entry)
  return not field and entry or call('HGET', KEYS[execution.keys + KEY.VALUES], field)
end

-- Calls `visit` on up to `most` entries from the index `first` on, going up or down, until it returns true.
function kept.walk(execution, first, most, direction, visit)
  local key, step = KEYS[execution.keys + KEY.HISTORY], 4
  while most > 0 do
    step = math.min(step * 2, 256, most)
    local low = direction > 0 and first or first - step + 1
    local entries = call('LRANGE', key, low, low + step - 1)
    for i = 1, #entries do
      if visit(entries[direction > 0 and i or #entries + 1 - i]) then return end
    end
    first, most = first + step * direction, most - step
  end
end

-- Drops a little more than it must, so that it runs seldom. The newest event stays, and so do those that a read in
-- progress needs, unless they have come to take as much as the variables may.
function kept.trim(execution)
  local head, overhead = execution.head, require('history').ENTRY_OVERHEAD
  local goal, last, dropped = run.max_history_bytes * 0.995, head.revision - 1, 0
  if head.event_bytes < run.max_history_bytes + run.max_execution_bytes then
    last = math.min(last, unpack(require('pins').revisions(execution)))
  end
  kept.walk(execution, 0, math.min(last - head.oldest + 1, MOST_TRIMMED), 1, function(entry)
    local field, size = stands_for(entry)
    if field then execution.writes[field] = false end
    head.event_bytes, dropped = head.event_bytes - #entry - overhead - size, dropped + 1
    return head.event_bytes <= goal
  end)
  if dropped == 0 then return end
  call('LTRIM', KEYS[execution.keys + KEY.HISTORY], dropped, -1)
  head.oldest, execution.must_trim, run.spent = head.oldest + dropped, true, run.spent + dropped
end

-- The oldest revision that can be read, once all is saved.
function kept.oldest(execution)
  local head, length = execution.head, call('LLEN', KEYS[execution.keys + KEY.HISTORY])
  local intact = not execution.live or length == head.revision - head.oldest + 1
  return head.revision + 1 - (intact and length or 0)
end

-- When a revision was made, if its event is kept.
function kept.time_of(execution, revision)
  if revision > execution.saved_revision then return run.microseconds end
  local entry = call('LINDEX', KEYS[execution.keys + KEY.HISTORY], revision - execution.saved_revision - 1)
  if not entry then return nil end
  run.spent = run.spent + 4
  local _, stored_revision, time = cmsgpack.unpack_limit(entry, 2, 1) -- from just past the array's header
  return stored_revision == revision and time or nil
end

return kept
