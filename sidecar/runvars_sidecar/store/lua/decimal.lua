-- Exact addition of two JSON numbers. Returns the total with no exponent and the longer operand's decimal places,
-- or nil if that is beyond a double's range or 700 digits.

local MOST_DIGITS = 700
local LIMB, LIMB_DIGITS = 1e14, 14

-- Whether it is negative, and its digits before and after the point.
local function parse(number)
  if #number > 4 * MOST_DIGITS then return nil end
  local sign, whole, fraction, exponent = string.match(number, '^(%-?)(%d+)%.?(%d*)[eE]?(.*)$')
  local digits, point = whole .. fraction, #whole + (tonumber(exponent) or 0)
  if not string.find(digits, '[1-9]') then point = math.min(point, #digits) end
  if math.abs(point) > 4 * MOST_DIGITS then return nil end
  if point < 0 then digits, point = string.rep('0', -point) .. digits, 0 end
  digits = digits .. string.rep('0', point - #digits)
  return sign == '-', string.sub(digits, 1, point), string.sub(digits, point + 1)
end

local function limbs_of(whole, fraction, places, count)
  local digits = whole .. fraction .. string.rep('0', places - #fraction)
  digits = string.rep('0', count * LIMB_DIGITS - #digits) .. digits
  local limbs = {}
  for i = 1, count do
    limbs[i] = tonumber(string.sub(digits, (i - 1) * LIMB_DIGITS + 1, i * LIMB_DIGITS))
  end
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
    carry = math.floor(limb / LIMB)
    a[i] = string.format('%014d', limb - carry * LIMB)
  end
  local digits = table.concat(a)
  local whole = string.match(string.sub(digits, 1, #digits - places), '[1-9]%d*') or '0'
  if #whole + places > MOST_DIGITS or tonumber(whole) == math.huge then return nil end
  local total = places > 0 and whole .. '.' .. string.sub(digits, -places) or whole
  return negative and string.find(digits, '[1-9]') and '-' .. total or total
end
