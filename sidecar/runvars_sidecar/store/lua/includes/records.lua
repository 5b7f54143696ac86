-- A variable's record, and the forms of a stored value that the script has to tell apart. codec.py has them all.
--
-- With the kind '', `text` is the stored value. With the kind '[' or '{' it is a container (members.lua), which has
-- `count` members, and an `id` once its keys are indexed. `size` is that of the value's JSON, with whatever in it is
-- sealed at its stored length, and `in_pieces` is how much of it is in pieces. The parts of a variable are handled as
-- records too, with no revision or node. A variable that is secret also has a `secrecy` (secrets.lua).

local byte, pack, unpack_values, sub = string.byte, struct.pack, struct.unpack, string.sub
local RECORD = '<dI4I4dI4BI4c0s' -- and then the text

local records = {}

local function new(revision, size, count, id, in_pieces, node, kind, text)
  return {
    revision = revision, size = size, count = count, id = id, in_pieces = in_pieces, node = node, kind = kind,
    text = text
  }
end
records.new = new

function records.empty(kind)
  return new(0, 2, 0, 0, 0, '', kind, '')
end

function records.copy(r)
  return new(r.revision, r.size, r.count, r.id, r.in_pieces, r.node, r.kind, r.text)
end

function records.encode(r)
  return pack(RECORD, r.revision, r.size, r.count, r.id, r.in_pieces, r.secrecy or 0, #r.node, r.node, r.kind) .. r.text
end

function records.decode(packed)
  local revision, size, count, id, in_pieces, secrecy, node, kind, rest = unpack_values(RECORD, packed)
  local record = new(revision, size, count, id, in_pieces, node, kind, sub(packed, rest))
  if secrecy > 0 then record.secrecy = secrecy end
  return record
end

-- The size of what a reference stands for and the id of its piece or node, or nil for any other stored value.
-- Of a container, the size leaves out what is in pieces.
local function referenced(stored)
  if byte(stored) ~= FORM.REFERENCE then return nil end
  if byte(stored, 3) == FORM.VALUES_FIELD then
    local size, in_pieces = require('nodes').sizes_at(stored, 1)
    return size - in_pieces, require('nodes').id_at(stored, 1)
  end
  local size, id = string.match(stored, '^..(%d+)(.*)$')
  return tonumber(size), id
end
records.referenced = referenced

function records.of_value(stored, revision, node)
  local size = byte(stored) == FORM.REFERENCE and referenced(stored)
  return new(revision, size or #stored, 0, 0, size or 0, node, '', stored)
end

-- The record for the value in a container's line.
function records.of_member(view, stored)
  local nodes = require('nodes')
  if not nodes.is_reference(stored, 1) then return records.of_value(stored, 0, '') end
  local size, in_pieces = nodes.sizes_at(stored, 1)
  local count, id, text = nodes.count_at(stored, 1), nodes.number_at(stored, 1), nodes.text_at(view, stored, 1)
  return new(0, size, count, id, in_pieces, '', sub(stored, 2, 2), text)
end

-- Makes a node of a container's own text, and returns the reference.
function records.as_node(transaction, r)
  return require('nodes').make(transaction, r.kind, r.text, r.size, r.in_pieces, r.count, r.id)
end

-- The first character of a stored value's JSON, which tells its type. Of a sealed number it is 0.
local function first_character(stored)
  local at = byte(stored) < 32 and 2 or 1
  return sub(stored, at, at)
end
records.type_of = first_character

function records.first_character(record)
  return record.kind ~= '' and record.kind or first_character(record.text)
end

-- The refusal for a mutation that finds this record after `steps`, and needs another type or can't take the next step.
function records.mismatch(record, mutation, steps)
  local path = mutation.path
  return { OUTCOME.REFUSED, 'TYPE_MISMATCH', {
    name = mutation.name, found = records.first_character(record), operation = mutation.operation, size = record.count,
    path = steps, step = path and path[#steps + 1]
  } }
end

function records.too_much_work(mutation)
  return { OUTCOME.REFUSED, 'LIMIT_EXCEEDED', { limit = 'work', name = mutation.name } }
end

return records
