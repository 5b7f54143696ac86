-- Counts who holds each piece, and deletes a piece when nobody does.
--
-- A piece is an immutable field of the values hash, which the sidecar writes and reads by plain commands. The field
-- <id>n has its holders: variables, entries of retention.lua, and the pieces whose ids start with FORM.TREE, each of
-- which lists the ids of others. A container that no variable holds any more is counted in the same way, by the id of
-- its node. Events, receipts and resend records only name pieces, which may have gone.
--
-- The field `ledger` has the totals. An execution that has only small values has none.

local records = require('records')
local run = require('run')
local transactions = require('transaction')

local get = transactions.get
local OVERHEAD = 160 -- what Redis spends on a piece and its count

local pieces = { OVERHEAD = OVERHEAD }

-- `held` is what pieces and old containers take, and `in_variables` is the size of what variables refer to.
function pieces.read_ledger(view)
  local packed = get(view, 'ledger')
  return packed and cmsgpack.unpack(packed) or { held = 0, in_variables = 0, queues = {} }
end

-- The transaction's own copy of the ledger, which it may change.
local function ledger_of(transaction)
  transaction.ledger = transaction.ledger or pieces.read_ledger(transaction)
  return transaction.ledger
end
pieces.ledger_of = ledger_of

function pieces.count_in_variables(transaction, size)
  local ledger = ledger_of(transaction)
  ledger.in_variables = ledger.in_variables + size
end

function pieces.commit(transaction)
  local execution = transaction.execution
  transaction.writes.ledger, execution.must_trim = cmsgpack.pack(transaction.ledger), true
  for _, id in ipairs(transaction.freed or {}) do
    execution.freed = execution.freed or {}
    execution.freed[id] = true
  end
end

-- This waits for the end of the batch, since a later call in it may have uploaded the same piece again.
function pieces.delete_freed(execution)
  for id in pairs(execution.freed) do
    if not get(execution, id .. 'n') then execution.writes[id] = false end
  end
  execution.freed = nil
end

local function free(transaction, id)
  transaction.freed = transaction.freed or {}
  table.insert(transaction.freed, id)
end

-- Returns whether the last holder has gone. `size` may be left out.
local function change_holders(transaction, id, by, size)
  local before = tonumber(get(transaction, id .. 'n') or 0)
  local after = before + by
  transaction.writes[id .. 'n'] = after > 0 and string.format('%d', after)
  if before > 0 and after > 0 then return false end
  local kind, ledger = string.sub(id, 1, 2), ledger_of(transaction)
  local children = kind == FORM.TREE and get(transaction, id) or ''
  for start = 1, #children, FORM.ID_LENGTH do
    local child = string.sub(children, start, start + FORM.ID_LENGTH - 1)
    if change_holders(transaction, child, by) then free(transaction, child) end
  end
  if kind == FORM.TREE or kind == FORM.SEALED_PIECE or not size then
    size = redis.call('HSTRLEN', KEYS[transaction.execution.keys + KEY.VALUES], id)
  end
  ledger.held, run.spent = ledger.held + by * (size + OVERHEAD), run.spent + 5
  return after <= 0
end

function pieces.hold(transaction, reference)
  local size, id = records.referenced(reference)
  change_holders(transaction, id, 1, size)
end

function pieces.release(transaction, reference)
  local size, id = records.referenced(reference)
  if not change_holders(transaction, id, -1, size) then return end
  if string.byte(reference, 3) ~= FORM.VALUES_FIELD then return free(transaction, id) end
  require('discard').container(transaction, reference)
end

function pieces.reference(first_character, size, id)
  return string.format('%c%s%d%s', FORM.REFERENCE, first_character, size, id)
end

-- Makes a piece of text that is already here, and returns a reference that the caller holds.
function pieces.make(transaction, id, text, first_character)
  local reference = pieces.reference(first_character or '-', #text, id)
  transaction.writes[id] = text
  pieces.hold(transaction, reference)
  run.spent = run.spent + #text / 200
  return reference
end

-- Likewise for JSON or a sealed value. Sidecars cache such pieces, so the id must be unlike any other execution's.
function pieces.make_plain(transaction, json)
  local key = KEYS[transaction.execution.keys + KEY.STATE]
  local digest = redis.sha1hex(string.format('%s %x %x', key, transactions.serial(transaction), run.microseconds))
  local owner = string.byte(json) < 32 and string.sub(json, 3, 2 + FORMAT.OWNER_LENGTH) or '' -- see sealing.py
  local id = string.sub(FORM.PLAIN .. owner .. digest, 1, FORM.ID_LENGTH)
  return pieces.make(transaction, id, json, records.type_of(json))
end

-- Calls `visit` with the transaction and each reference in some lines that the sidecar has sent.
function pieces.each_in(transaction, text, visit)
  local next_reference = require('nodes').next_reference
  local at, last = next_reference(text, 1)
  while at do
    visit(transaction, string.sub(text, at, last))
    at, last = next_reference(text, last + 1)
  end
end

return pieces
