-- Arrays and objects, stored so that a write costs what it adds and a read what it returns.
--
-- Each element is a line: \n element, or for an object \n "key" \t value. Compact JSON holds no control character, so
-- it is never parsed here. Lines are grouped in blocks of 128. The last, unfinished block is the record's text, and the
-- rest are fields named after the record's id:
--
--   p<id>b<n>          block n
--   p<id>l<tag>        a long value, which its line replaces with \1 tag
--   p<id>k\n"key"\t    the number of the block that holds this key
--
-- layout.py builds the same form for a whole value; split.lua says when.
-- Functions that write change the record they are given.

local run = require('run')
local stage = require('stage')
local variables = require('variables')

local find, sub, floor = string.find, string.sub, math.floor
local BLOCK, SHORT_VALUE, SMALL_BLOCK = 128, 256, 8192

local lines = {}

-- How many blocks have fields of their own.
function lines.sealed(record)
  return floor(record.count / BLOCK)
end

local function block_of(record, n)
  return n == floor(record.count / BLOCK) and record.text or stage.get('p' .. record.id .. 'b' .. n)
end

local function end_of_line(text, start)
  return (find(text, '\n', start + 1, true) or #text + 1) - 1
end

-- A line, or if its value is kept apart, the rest of the line and that value.
local function expanded(record, line)
  local mark = find(line, '\1', 1, true)
  if not mark then return line end
  return sub(line, 1, mark - 1), stage.get('p' .. record.id .. 'l' .. sub(line, mark + 1))
end

-- What stands for `value` in a block that has `used` bytes.
local function placed(record, value, used)
  if #value <= SHORT_VALUE or used + #value <= SMALL_BLOCK then return value end
  local tag = 's' .. variables.serial()
  stage.put('p' .. record.id .. 'l' .. tag, value)
  return '\1' .. tag
end

-- The kind and the lines from `first` up to `stop` as pieces, or fewer lines once `room` bytes are used. Then the next
-- line's number, and the room that is left.
function lines.read(record, first, stop, room)
  local pieces, at = { record.kind }, first
  while at < stop and room > 0 do
    local n = floor(at / BLOCK)
    local block, block_stop = block_of(record, n), math.min((n + 1) * BLOCK, record.count)
    if at == n * BLOCK and block_stop <= stop and not find(block, '\1', 1, true) then
      pieces[#pieces + 1], at, room = block, block_stop, room - #block - BLOCK
    else
      local start = 1
      for _ = n * BLOCK + 1, at do
        start = end_of_line(block, start) + 1
      end
      while at < stop and at < block_stop and room > 0 do
        local finish = end_of_line(block, start)
        local line, value = expanded(record, sub(block, start, finish))
        pieces[#pieces + 1] = line
        pieces[#pieces + 1] = value
        at, room, start = at + 1, room - #line - (value and #value + 400 or 100), finish + 1
      end
    end
  end
  return pieces, at, room
end

function lines.whole(record)
  if record.count < BLOCK and not find(record.text, '\1', 1, true) then return record.kind .. record.text end
  return (lines.read(record, 0, record.count, math.huge))
end

-- A new record from layout.py's {text, kind, size, count, parts}, which begins at `list[at]`. Then the chore that
-- indexes it, if it needs one.
function lines.install(list, at, revision, node)
  local kind, parts = list[at + 1], list[at + 4]
  local record = stage.record(revision, list[at + 2], list[at + 3], variables.serial(), node, kind, list[at])
  for i = 1, #parts, 2 do
    stage.put('p' .. record.id .. parts[i], parts[i + 1])
  end
  return record, kind == '{' and record.count >= BLOCK and { 'index', record.id, lines.sealed(record) }
end

-- Points each key of an object's block at `number`, or with false forgets them.
function lines.index(id, block, number)
  local start = 1
  while start do
    local tab = find(block, '\t', start, true)
    stage.put('p' .. id .. 'k' .. sub(block, start, tab), number)
    start = find(block, '\n', tab, true)
  end
end

function lines.drop_long_values(id, block)
  local mark = find(block, '\1', 1, true)
  while mark do
    local finish = end_of_line(block, mark)
    stage.put('p' .. id .. 'l' .. sub(block, mark + 1, finish), false)
    mark = find(block, '\1', finish, true)
  end
end

function lines.free(record, chores)
  lines.drop_long_values(record.id, record.text)
  if record.count >= BLOCK then chores[#chores + 1] = { 'discard', record.id, record.kind, lines.sealed(record) } end
end

-- Adds a line. `lead` is \n, or \n "key" \t.
function lines.add(record, lead, value)
  local text = record.text .. lead .. placed(record, value, #record.text)
  record.size = record.size + #lead + #value - (record.count == 0 and 1 or 0)
  record.count = record.count + 1
  run.spent = run.spent + 2 + #text / 500
  if record.count % BLOCK == 0 then
    local n = tostring(record.count / BLOCK - 1)
    stage.put('p' .. record.id .. 'b' .. n, text)
    if record.kind == '{' then lines.index(record.id, text, n) end
    text = ''
  end
  record.text = text
end

-- The block that holds a key, the ends of its value there, and the block's field unless it is the last.
local function locate(record, lead)
  local block, field = record.text, nil
  local _, tab = find(block, lead, 1, true)
  run.spent = run.spent + #block / 1000 -- only values are moved out of a block, so long keys make it large
  if not tab then
    local n = record.count >= BLOCK and stage.get('p' .. record.id .. 'k' .. lead)
    if not n then return nil end
    field = 'p' .. record.id .. 'b' .. n
    block = stage.get(field)
    _, tab = find(block, lead, 1, true)
    run.spent = run.spent + #block / 1000
  end
  return block, tab + 1, end_of_line(block, tab), field
end

-- The value of one key, if it is there.
function lines.member(record, lead)
  local block, start, finish = locate(record, lead)
  if not block then return nil end
  local short, long = expanded(record, sub(block, start, finish))
  return long or short
end

-- Writes the line of `patch` that begins at `start` into an object. Returns where the next line begins, and the line
-- that was overwritten, if any.
function lines.merge_line(record, patch, start)
  local tab = find(patch, '\t', start, true)
  local stop = end_of_line(patch, tab)
  local lead, value = sub(patch, start, tab), sub(patch, tab + 1, stop)
  local block, first, last, field = locate(record, lead)
  if not block then
    lines.add(record, lead, value)
    return stop + 1
  end
  local stored = sub(block, first, last)
  local short, long = expanded(record, stored)
  local old = long or short
  lines.drop_long_values(record.id, stored)
  block = sub(block, 1, first - 1) .. placed(record, value, #block - #stored) .. sub(block, last + 1)
  if field then stage.put(field, block) else record.text = block end
  record.size = record.size + #value - #old
  run.spent = run.spent + 4 + #block / 200
  return stop + 1, lead .. old
end

return lines
