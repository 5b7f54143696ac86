-- What sealing adds to the length of a value or name (sealing.py). Sizes leave that out, so limits are as in the clear.

local run = require('run')

local byte, find = string.byte, string.find
local PADDING = byte('=')

-- How each begins, the characters before and after its base64, and the bytes in that besides the JSON.
local VALUE = { mark = FORM.SEALED, before = 2 + FORMAT.OWNER_LENGTH, after = 0, extra = FORMAT.SEAL_OF_A_VALUE }
local NAME = { mark = FORM.NAME, before = 1 + #FORM.NO_KEY, after = 1, extra = FORMAT.SEAL_OF_A_NAME }

local sealed_sizes = {}

-- The size of the JSON in the form that starts `at` a position and whose base64 ends at `last`.
local function json_size(form, text, at, last)
  local one, two = byte(text, last - 1, last)
  local padding = (one == PADDING and 1 or 0) + (two == PADDING and 1 or 0)
  return math.floor((last + 1 - at - form.before) * 3 / 4) - padding - form.extra
end

function sealed_sizes.of_value(stored)
  return math.max(json_size(VALUE, stored, 1, #stored), 0)
end

local function overhead_of(form, text)
  local total, at = 0, find(text, form.mark, 1, true)
  while at do
    local _, last = find(text, '^[%w+/=]*', at + form.before)
    local size = json_size(form, text, at, last)
    -- In MessagePack, a mark that no seal follows is a number.
    if size > 0 then total = total + last + 1 - at + form.after - size end
    at, run.spent = find(text, form.mark, at + 1, true), run.spent + 1 + (last - at) / 100
  end
  return total
end

-- How much shorter a text would be with the values and names in it opened.
function sealed_sizes.overhead(text)
  return overhead_of(VALUE, text) + overhead_of(NAME, text)
end

return sealed_sizes
