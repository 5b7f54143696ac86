-- Exact addition of two JSON numbers. Returns the total with no exponent and the longer operand's decimal places,
-- or nil if that is beyond a double's range or 700 digits.

local find = string.find
local MOST_DIGITS = 700
local LIMB, LIMB_DIGITS = 1e14, 14

-- Whether it is negative, and its digits before and after the point.
local function parse(number)
  if #number > 4 * MOST_DIGITS then return nil end
  local negative = string.byte(number) == 45
  local e = find(number, 'e', 1, true) or find(number, 'E', 1, true) or #number + 1
  local dot = find(number, '.', 1, true) or e
  local whole = string.sub(number, negative and 2 or 1, dot - 1)
  local digits, point = whole .. string.sub(number, dot + 1, e - 1), #whole + (tonumber(string.sub(number, e + 1)) or 0)
  if not find(digits, '[1-9]') then point = math.min(point, #digits) end
  if math.abs(point) > 4 * MOST_DIGITS then return nil end
  if point < 0 then digits, point = string.rep('0', -point) .. digits, 0 end
  digits = digits .. string.rep('0', point - #digits)
  return negative, string.sub(digits, 1, point), string.sub(digits, point + 1)
end

local function limbs_of(whole, fraction, places, count)
  local digits = whole .. fraction .. string.rep('0', places - #fraction)
  digits = string.rep('0', count * LIMB_DIGITS - #digits) .. digits
  local limbs = { struct.unpack(string.rep('c' .. LIMB_DIGITS, count), digits) }
  for i = 1, count do
    limbs[i] = limbs[i] + 0
  end
  limbs[count + 1] = nil
  return limbs
end

local function is_less(a, b)
  for i = 1, #a do
    if a[i] ~= b[i] then return a[i] < b[i] end
  end
  return false
end

return function(left, right)
  local negative, whole_a, fraction_a = parse(left)
  local other_negative, whole_b, fraction_b = parse(right)
  if not (whole_a and whole_b) then return nil end
  local places = math.max(#fraction_a, #fraction_b)
  local count = math.floor((math.max(#whole_a, #whole_b) + places) / LIMB_DIGITS) + 1
  local a, b = limbs_of(whole_a, fraction_a, places, count), limbs_of(whole_b, fraction_b, places, count)
  local sign, carry = negative == other_negative and 1 or -1, 0
  if is_less(a, b) then a, b, negative = b, a, other_negative end
  for i = count, 1, -1 do
    local limb = a[i] + sign * b[i] + carry
    carry = limb >= LIMB and 1 or limb < 0 and -1 or 0
    a[i] = limb - carry * LIMB
  end
  local digits = string.format(string.rep('%014d', count), unpack(a))
  local first = find(digits, '[1-9]')
  local whole = first and first <= #digits - places and string.sub(digits, first, #digits - places) or '0'
  if #whole + places > MOST_DIGITS or (#whole > 308 and tonumber(whole) == math.huge) then return nil end
  local total = places > 0 and whole .. '.' .. string.sub(digits, -places) or whole
  return negative and first and '-' .. total or total
end
