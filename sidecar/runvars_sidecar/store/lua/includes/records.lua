-- A variable's record, and the forms of a stored value that the script has to tell apart. codec.py has them all.
--
-- With the kind '', `text` is the stored value. With the kind '[' or '{' it is a container (lines.lua), which has
-- `count` lines in fields named after its `id`, the last of them in `text`. `size` is that of the value's JSON, and
-- `in_pieces` is how much of it references stand for.

local byte, pack, unpack_values, sub = string.byte, struct.pack, struct.unpack, string.sub
local RECORD = '<dI4I4dI4I4c0s' -- and then the text

local records = {}

local function new(revision, size, count, id, in_pieces, node, kind, text)
  return {
    revision = revision, size = size, count = count, id = id, in_pieces = in_pieces, node = node, kind = kind,
    text = text
  }
end
records.new = new

function records.copy(r, revision, node)
  return new(revision, r.size, r.count, r.id, r.in_pieces, node, r.kind, r.text)
end

function records.encode(r)
  return pack(RECORD, r.revision, r.size, r.count, r.id, r.in_pieces, #r.node, r.node, r.kind) .. r.text
end

function records.decode(packed)
  local revision, size, count, id, in_pieces, node, kind, rest = unpack_values(RECORD, packed)
  return new(revision, size, count, id, in_pieces, node, kind, sub(packed, rest))
end

-- The size of the value that a reference stands for and the id of its piece, or nil for any other stored value.
local function referenced(stored)
  if byte(stored) ~= FORM.REFERENCE then return nil end
  local size, id = string.match(stored, '^..(%d+)(.*)$')
  return tonumber(size), id
end
records.referenced = referenced

function records.of_value(stored, revision, node)
  local size = byte(stored) == FORM.REFERENCE and referenced(stored)
  return new(revision, size or #stored, 0, 0, size or 0, node, '', stored)
end

-- The first character of the value's JSON, which tells its type.
function records.first_character(record)
  if record.kind ~= '' then return record.kind end
  local at = record.in_pieces > 0 and 2 or 1
  return sub(record.text, at, at)
end

-- The refusal for a mutation that needs a value of another type.
function records.mismatch(record, mutation)
  local details = { name = mutation.name, found = records.first_character(record), operation = mutation.operation }
  return { OUTCOME.REFUSED, 'TYPE_MISMATCH', details }
end

return records
