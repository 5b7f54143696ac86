-- The one script. It serves a batch of commands for each of several executions.
--
-- KEYS     six for each execution: state, names, history, large events, senders, marker
-- ARGV[1]  the sidecar's settings (run.lua)
-- ARGV[n]  for each execution, msgpack {id, commands}; commands.py gives their shapes
-- Returns  msgpack, for each execution {status, state token, outcomes, what to split}, or the text of a fault
--
-- Commands run in order. An outcome is {0, ...} or a refusal {reason, ...}. Unless the status is DONE, the
-- outcomes may stop short, and the sidecar sends the rest again. With no execution, see permissions.lua.

if #KEYS == 0 then return require('permissions') end

local execution = require('execution')
local run = require('run')

local DONE, MORE, LEASED = 0, 1, 2
local HANDLERS = { 'write', 'fetch', 'events', 'describe', 'erase' }
local SPLIT_COMMAND = 6

local function chores_done()
  return not (execution.live and execution.head.has_chores) or require('chores').work()
end

-- How many elements the msgpack array at this offset has, and the offset of the first.
local function array_at(data, offset)
  local header = string.byte(data, offset + 1)
  if header < 0xa0 then return header - 0x90, offset + 1 end
  return (struct.unpack('>H', data, offset + 2)), offset + 3
end

local function serve(index)
  local data, outcomes, status = ARGV[index + 1], {}, DONE
  local offset, id = cmsgpack.unpack_one(data, 1)
  local count
  count, offset = array_at(data, offset)
  execution.open(id, index * 6 - 5)
  for i = 1, count do
    if not chores_done() or (i > 1 and run.spent > run.BUDGET) then
      status = MORE
      break
    end
    -- Unpacking a command's fields as values is twice as fast as unpacking it as a table, which grows as it is filled.
    -- The next offset then takes the place of the command's code.
    local fields, start = array_at(data, offset)
    local code, command = string.byte(data, start + 1), { cmsgpack.unpack_limit(data, fields - 1, start + 1) }
    offset = command[1]
    local handler = code == SPLIT_COMMAND and require('split').store or require(HANDLERS[code])
    local outcome = execution.unreadable or handler(command)
    if not outcome then
      status = execution.to_split and MORE or LEASED
      break
    end
    outcomes[i] = outcome
  end
  if not chores_done() then status = MORE end
  execution.close()
  return { status, execution.head.token, outcomes, execution.to_split }
end

local replies = {}
for index = 1, #ARGV - 1 do
  if run.spent > run.BUDGET then
    replies[index] = { MORE, '', {}, false }
  else
    local ok, reply = pcall(serve, index)
    replies[index] = ok and reply or tostring(type(reply) == 'table' and reply.err or reply)
  end
end
return cmsgpack.pack(replies)
