-- Nodes: the fields of the values hash that containers are made of. members.lua says how.
--
-- A node has one owner, which is the text that refers to it. An edit makes new nodes and frees the old ones, so a
-- reader that has a reference finds either all of what it stood for or a gap. Only a node that no reader can know of
-- yet is changed in place. A reference has a fixed width:
--
--   \2, a kind, the node's id, and in hexadecimal its size, in_pieces, count and number
--
-- The kind of a container's own node is its bracket, and the other fields are those of a record (records.lua), where
-- the number is its id. The kind of a branch is a letter, from 'a' for a leaf upward. Its size is that of its lines,
-- and its number is that of its last leaf.

local run = require('run')
local transactions = require('transaction')

local byte, find, format, match, sub = string.byte, string.find, string.format, string.match, string.sub
local tonumber, get = tonumber, transactions.get
local WIDTH, LEAF = FORM.NODE_WIDTH, byte('a')
-- The serial number starts again if Redis goes back to an older copy, which a reader in progress must notice.
local ID = FORM.NODE .. '%010x' .. format('%06x', run.microseconds % 0x1000000)

local nodes = {}

function nodes.is_reference(text, at)
  return byte(text, at) == FORM.REFERENCE and byte(text, at + 2) == FORM.VALUES_FIELD
end

function nodes.is_branch(kind)
  return kind ~= '[' and kind ~= '{'
end

function nodes.is_leaf(text, at)
  return byte(text, at + 1) == LEAF
end

-- Each of these reads the reference that starts `at` a position.
local function id_at(text, at) return sub(text, at + 2, at + 19) end
local function count_at(text, at) return tonumber(sub(text, at + 36, at + 43), 16) end
local function number_at(text, at) return tonumber(sub(text, at + 44, at + 53), 16) end
local function sizes_at(text, at)
  return tonumber(sub(text, at + 20, at + 27), 16), tonumber(sub(text, at + 28, at + 35), 16)
end
nodes.id_at, nodes.count_at, nodes.number_at, nodes.sizes_at = id_at, count_at, number_at, sizes_at

function nodes.text_at(view, text, at)
  return get(view, id_at(text, at)) or error({ OUTCOME.REFUSED, 'STATE_LOST' })
end

local function add(transaction, text)
  local id = format(ID, transactions.serial(transaction))
  transaction.writes[id], run.spent = text, run.spent + 5 + #text / 200
  return id
end

-- Returns the new node's reference.
function nodes.make(transaction, kind, text, size, in_pieces, count, number)
  return format('\2%s%s%08x%08x%08x%010x', kind, add(transaction, text), size, in_pieces, count, number)
end

-- Likewise for a node that is like the one referred to, but for these changes in its totals.
function nodes.make_like(transaction, above, at, text, size, in_pieces, count)
  local start, id = sub(above, at, at + 1), add(transaction, text)
  if in_pieces == 0 and count == 0 then
    local digits = sub(above, at + 20, at + 27)
    if size ~= 0 then digits = format('%08x', tonumber(digits, 16) + size) end
    return start .. id .. digits .. sub(above, at + 28, at + 53)
  end
  local old_size, old_pieces = sizes_at(above, at)
  local totals = format('%08x%08x%08x', old_size + size, old_pieces + in_pieces, count_at(above, at) + count)
  return start .. id .. totals .. sub(above, at + 44, at + 53)
end

local function serial_of(id) return tonumber(sub(id, 3, 12), 16) end

-- Gives a node another text with the same totals, if it has been neither saved nor shown. Returns whether it did.
-- The nodes above it then need no change, so the edits of one batch share the work on their way down.
function nodes.change_in_place(transaction, above, at, text)
  local id, execution = id_at(above, at), transaction.execution
  if not (transaction.writes[id] or execution.writes[id]) then return false end
  if execution.shown_serial and serial_of(id) <= execution.shown_serial then return false end
  transaction.writes[id], run.spent = text, run.spent + 1 + #text / 200
  return true
end

-- Likewise for the node of a container that has been edited.
function nodes.change_container_in_place(transaction, reference, container)
  local size, in_pieces = sizes_at(reference, 1)
  return size == container.size and in_pieces == container.in_pieces and container.kind == sub(reference, 2, 2)
    and count_at(reference, 1) == container.count and number_at(reference, 1) == container.id
    and nodes.change_in_place(transaction, reference, 1, container.text)
end

-- Deletes one node, and none that it refers to. If a read in progress may need it, that waits until the read ends.
function nodes.free(transaction, text, at)
  local id, writes, execution = id_at(text, at), transaction.writes, transaction.execution
  if writes[id] and not execution.writes[id] then
    writes[id] = nil
    return
  end
  local pinned = execution.pinned_serial or require('pins').serial(execution)
  if pinned == 0 or serial_of(id) > pinned
    or not require('retention').keep_for_readers(transaction, id, #get(transaction, id)) then
    writes[id] = execution.writes[id] and transactions.NEVER_MIND or false
  end
end

-- The next reference of any kind in a text: where it starts and ends, its size and in_pieces, and a node's kind.
local function next_reference(text, from)
  local at = find(text, '\2', from, true)
  if not at then return nil end
  if byte(text, at + 2) == FORM.VALUES_FIELD then
    local size, in_pieces = sizes_at(text, at)
    return at, at + WIDTH - 1, size, in_pieces, sub(text, at + 1, at + 1)
  end
  local size, after = match(text, '^..(%d+)[^\n\2]+()', at)
  return at, after - 1, tonumber(size), tonumber(size)
end
nodes.next_reference = next_reference

-- What a text's lines and branches come to: size, in_pieces and count. Give the number of `lines` if it is known.
function nodes.measure(text, lines)
  local size, in_pieces, count = #text, 0, lines or 0
  if lines and not find(text, '\2', 1, true) then return size, in_pieces, count end
  local newline = not lines and find(text, '\n', 1, true)
  while newline do
    count, newline = count + 1, find(text, '\n', newline + 1, true)
  end
  run.spent = run.spent + (lines and 0 or count / 8)
  local at, last, its_size, its_pieces, kind = next_reference(text, 1)
  while at do
    size, in_pieces, run.spent = size + its_size - (last - at + 1), in_pieces + its_pieces, run.spent + 1.5
    if kind and nodes.is_branch(kind) then count = count + count_at(text, at) end
    at, last, its_size, its_pieces, kind = next_reference(text, last + 1)
  end
  return size, in_pieces, count
end

return nodes
