-- Containers: arrays and objects that are stored so that a write costs what it adds and a read what it returns.
--
-- Each member is a line: \n value, or for an object \n key \t value. The script never looks into a key, and a value
-- is either a reference or text with no control character. Lines are grouped in blocks. The last, unfinished block is
-- the record's text while it is small. The rest are fields named after the record's id:
--
--   #B<id>:<n>       block n
--   #L<id>:<tag>     a long value, which its line replaces with \1 tag
--   k<id>\n<key>\t   the number of the block that holds this key
--
-- codec.py builds the same form for a whole value; split.lua says when.
-- Functions that write change the record they are given, and take over the caller's hold on any reference.

local records = require('records')
local run = require('run')
local transactions = require('transaction')

local byte, find, sub, floor, get = string.byte, string.find, string.sub, math.floor, transactions.get
local BLOCK, REFERENCE = FORMAT.BLOCK_LINES, string.char(FORM.REFERENCE)

local APART = '\1' -- a record's text, if its last block has a field too

local lines = { FIRST = 3 } -- where the first line of a stored value in lines begins

local function field_of(view, field)
  return get(view, field) or error({ OUTCOME.REFUSED, 'STATE_LOST' })
end

local function block_field(id, n)
  return FORM.BLOCK .. id .. ':' .. n
end
lines.block_field = block_field

local function tail_of(view, record)
  return record.text == APART and field_of(view, block_field(record.id, floor(record.count / BLOCK))) or record.text
end

local function block_of(view, record, n)
  return n == floor(record.count / BLOCK) and tail_of(view, record) or field_of(view, block_field(record.id, n))
end

local function set_tail(transaction, record, text)
  if #text > FORMAT.SMALL_TAIL or record.text == APART then
    transaction.writes[block_field(record.id, floor(record.count / BLOCK))], text = text, APART
  end
  record.text = text
end
lines.set_tail = set_tail

local function end_of_line(text, start)
  return (find(text, '\n', start + 1, true) or #text + 1) - 1
end

-- A line, or if its value is kept apart, the rest of the line and that value.
local function expanded(view, record, line)
  local mark = find(line, '\1', 1, true)
  if not mark then return line end
  return sub(line, 1, mark - 1), field_of(view, FORM.LONG_MEMBER .. record.id .. ':' .. sub(line, mark + 1))
end

-- What stands for `value` in a block that has `used` bytes.
local function placed(transaction, record, value, used)
  if #value <= FORMAT.SHORT_MEMBER or used + #value <= FORMAT.SMALL_BLOCK then return value end
  local tag = 's' .. transactions.serial(transaction)
  transaction.writes[FORM.LONG_MEMBER .. record.id .. ':' .. tag] = value
  return '\1' .. tag
end

-- Counts a value in or out of a record's size.
local function count_in(record, value, sign)
  local size = byte(value) == FORM.REFERENCE and records.referenced(value)
  record.size = record.size + sign * (size or #value)
  if size then record.in_pieces = record.in_pieces + sign * size end
end

function lines.is_all_in_record(record)
  return record.count < BLOCK and record.in_pieces == 0 and not find(record.text, '\1', 1, true)
end

-- The stored value of the lines from `first` up to `stop`, or of fewer once `room` bytes are used. It is a list of
-- parts, since joining them would hash them all again. Then the next line's number, and the room that is left.
function lines.read(view, record, first, stop, room)
  local parts, at = { FORM.LINES .. record.kind }, first
  while at < stop and room > 0 do
    local n = floor(at / BLOCK)
    local block, block_stop = block_of(view, record, n), math.min((n + 1) * BLOCK, record.count)
    if at == n * BLOCK and block_stop <= stop and not find(block, '\1', 1, true) then
      parts[#parts + 1], at, room = block, block_stop, room - #block - BLOCK
    else
      local start = 1
      for _ = n * BLOCK + 1, at do
        start = end_of_line(block, start) + 1
      end
      while at < stop and at < block_stop and room > 0 do
        local finish = end_of_line(block, start)
        local line, value = expanded(view, record, sub(block, start, finish))
        parts[#parts + 1] = line
        parts[#parts + 1] = value
        at, room, start = at + 1, room - #line - (value and #value + 400 or 100), finish + 1
      end
    end
  end
  return parts, at, room
end

-- A new record from a Container (encoded.py).
function lines.install(transaction, container, revision, node)
  local id = transactions.serial(transaction)
  for n, block in ipairs(container.blocks) do
    transaction.writes[block_field(id, n - 1)] = block
  end
  for tag, value in pairs(container.long_values) do
    transaction.writes[FORM.LONG_MEMBER .. id .. ':' .. tag] = value
  end
  for _, reference in ipairs(container.references) do
    require('pieces').hold(transaction, reference)
  end
  if container.kind == '{' and #container.blocks > 0 then
    require('deferred').add(transaction, { task = 'index', id = id, blocks = #container.blocks })
    transaction.unindexed = transaction.unindexed or {}
    transaction.unindexed[id] = true
  end
  local size, count, in_pieces = container.size, container.count, container.in_pieces
  local record = records.new(revision, size, count, id, in_pieces, node, container.kind, '')
  set_tail(transaction, record, container.tail)
  return record
end

-- Points each key of an object's block at `number`, or with false forgets them.
function lines.index(transaction, id, block, number)
  local start = 1
  while start do
    local tab = find(block, '\t', start, true)
    transaction.writes['k' .. id .. sub(block, start, tab)] = number
    start = find(block, '\n', tab, true)
  end
  run.spent = run.spent + 2 * BLOCK + #block / 200
end

-- Deletes the long values that a text's lines stand for, and lets go of their references.
function lines.free_values(transaction, id, text)
  local mark = find(text, '\1', 1, true)
  while mark do
    local finish = end_of_line(text, mark)
    transaction.writes[FORM.LONG_MEMBER .. id .. ':' .. sub(text, mark + 1, finish)] = false
    mark, run.spent = find(text, '\1', finish, true), run.spent + 3
  end
  if find(text, REFERENCE, 1, true) then require('pieces').each_in(transaction, text, require('pieces').release) end
end

function lines.discard(transaction, record)
  local blocks = floor(record.count / BLOCK)
  if record.text == APART then
    local tail = get(transaction, block_field(record.id, blocks)) or ''
    lines.free_values(transaction, record.id, tail)
    transaction.writes[block_field(record.id, blocks)] = false
  else
    lines.free_values(transaction, record.id, record.text)
  end
  if blocks > 0 then
    require('deferred').add(transaction, { task = 'discard', id = record.id, kind = record.kind, blocks = blocks })
  end
end

-- Adds a line. `lead` is \n, or \n key \t.
function lines.add(transaction, record, lead, value)
  local text = tail_of(transaction, record)
  text = text .. lead .. placed(transaction, record, value, #text)
  count_in(record, value, 1)
  record.size = record.size + #lead - (record.count == 0 and 1 or 0)
  record.count = record.count + 1
  run.spent = run.spent + 2 + #text / 300
  if record.count % BLOCK > 0 then return set_tail(transaction, record, text) end
  local n = tostring(record.count / BLOCK - 1)
  transaction.writes[block_field(record.id, n)], record.text = text, ''
  if record.kind == '{' then lines.index(transaction, record.id, text, n) end
end

-- The block that holds a key, the ends of its value there, and the block's field unless it is the last.
local function locate(view, record, lead)
  local block, field = tail_of(view, record), nil
  local _, tab = find(block, lead, 1, true)
  run.spent = run.spent + #block / 1000 -- only values are moved out of a block, so long keys make it large
  if not tab then
    local n = record.count >= BLOCK and get(view, 'k' .. record.id .. lead)
    if not n then return nil end
    field = block_field(record.id, n)
    block = field_of(view, field)
    _, tab = find(block, lead, 1, true)
    run.spent = run.spent + #block / 1000
  end
  return block, tab + 1, end_of_line(block, tab), field
end

-- The value of one key, if it is there.
function lines.member(view, record, lead)
  local block, start, finish = locate(view, record, lead)
  if not block then return nil end
  local short, long = expanded(view, record, sub(block, start, finish))
  return long or short
end

-- Writes a key, and returns the value that it had, if any.
local function put(transaction, record, lead, value)
  local block, first, last, field = locate(transaction, record, lead)
  if not block then return lines.add(transaction, record, lead, value) end
  local stored = sub(block, first, last)
  local short, long = expanded(transaction, record, stored)
  if long then lines.free_values(transaction, record.id, stored) end
  if byte(short) == FORM.REFERENCE then require('retention').keep(transaction, 'past', short) end
  block = sub(block, 1, first - 1) .. placed(transaction, record, value, #block - #stored) .. sub(block, last + 1)
  if field then transaction.writes[field] = block else set_tail(transaction, record, block) end
  count_in(record, long or short, -1)
  count_in(record, value, 1)
  run.spent = run.spent + 4 + #block / 200
  return long or short
end

local old_lines = {} -- shared by all merges, since growing a table is slow

-- Writes the lines of `patch` from `start` on into an object, until the work done reaches `stop_at`. Returns where the
-- next line begins, and the stored value of the lines that were overwritten.
function lines.merge(transaction, record, patch, start, stop_at)
  local count = 0
  while start <= #patch and run.spent < stop_at do
    local tab = find(patch, '\t', start, true)
    local lead, stop = sub(patch, start, tab), end_of_line(patch, tab)
    local old = put(transaction, record, lead, sub(patch, tab + 1, stop))
    if old then
      count = count + 1
      old_lines[count] = lead .. old
    end
    start = stop + 1
  end
  return start, FORM.LINES .. '{' .. (count == 1 and old_lines[1] or table.concat(old_lines, '', 1, count))
end

return lines
