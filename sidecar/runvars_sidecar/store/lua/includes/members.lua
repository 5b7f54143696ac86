-- Containers: arrays and objects that are stored so that an edit costs what it touches.
--
-- Each member is a line: \n value, or for an object \n key \t value. A key is a JSON string. A value is JSON with no
-- control character, or a reference to a piece or to a nested container's node (nodes.lua). A key or a value may
-- be sealed instead (sealing.lua).
--
-- A container's text is references to branches, and then its last lines. When those lines have grown to a leaf's size
-- they become a branch, and FANOUT branches of one height become one of the next. So the branches form a shallow tree.
--
-- A container is a table like a variable's record. The functions that write change the one that they are given.

local nodes = require('nodes')
local run = require('run')

local byte, find, sub = string.byte, string.find, string.sub
local WIDTH, FANOUT, NO_TRAIL = FORM.NODE_WIDTH, 16, {}

local members = {}

-- Adds to a container's totals. `size` is that of lines, each of which brings a comma but the first.
local function adjust(container, size, in_pieces, count)
  local before = container.count
  container.count, container.in_pieces = before + count, container.in_pieces + in_pieces
  container.size = container.size + size + (before > 0 and 1 or 0) - (before + count > 0 and 1 or 0)
end

-- A spot is where a member is: the `text` that has its line, the line's `start`, and the `first` and `last` bytes of
-- its value. The `trail` has each text above that one, from the container's own down, and the branch taken there.
local function spot_of(text, trail, start, first)
  local last = (find(text, '\n', first, true) or #text + 1) - 1
  run.spent = run.spent + 3 + #trail * 2 + #text / 1000
  return { text = text, trail = trail, start = start, first = first, last = last, value = sub(text, first, last) }
end

-- The spot of an array's element, which must be there.
local function by_index(view, container, index)
  local text, at, trail = container.text, 1, {}
  while byte(text, at) == FORM.REFERENCE do
    local count = nodes.count_at(text, at)
    if index < count then
      trail[#trail + 1] = text
      trail[#trail + 1] = at
      text, at = nodes.text_at(view, text, at), 1
    else
      index, at = index - count, at + WIDTH
    end
  end
  for _ = 1, index do
    at = find(text, '\n', at + 1, true)
  end
  run.spent = run.spent + index / 8
  return spot_of(text, trail, at, at + 1)
end
members.by_index = by_index

-- Where the first of a text's branches is whose leaves go up to this number.
local function branch_with(text, number)
  local low, high = 0, ((find(text, '\n', 1, true) or #text + 1) - 1) / WIDTH - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if number <= nodes.number_at(text, middle * WIDTH + 1) then high = middle else low = middle + 1 end
  end
  return low * WIDTH + 1
end

-- The spot of the line that starts with `lead`, which is \n key \t, if there is one.
local function by_spelling(view, container, lead)
  local text, trail = container.text, NO_TRAIL
  local start, tab = find(text, lead, 1, true)
  if not start then
    local number = byte(text) == FORM.REFERENCE and require('key_index').leaf_of(view, container, lead)
    if not number then return nil end
    trail = {}
    while byte(text) == FORM.REFERENCE do
      local at = branch_with(text, number)
      trail[#trail + 1] = text
      trail[#trail + 1] = at
      text = nodes.text_at(view, text, at)
    end
    start, tab = find(text, lead, 1, true)
    if not start then error({ OUTCOME.REFUSED, 'STATE_LOST' }) end
  end
  return spot_of(text, trail, start, tab + 1)
end

function members.by_lead(view, container, lead)
  local spot, execution = by_spelling(view, container, lead), view.execution
  if spot or not execution.respellings then return spot end
  return require('sealing').find(execution, sub(lead, 2, -2), function(key)
    return by_spelling(view, container, '\n' .. key .. '\t')
  end)
end

-- Raises unless the text that a spot is in has as many members as it should. If not, an index finds the wrong one.
function members.check_count(container, spot)
  local trail, _, _, count = spot.trail, nodes.measure(spot.text)
  if count ~= (#trail > 0 and nodes.count_at(trail[#trail - 1], trail[#trail]) or container.count) then
    error({ OUTCOME.REFUSED, 'DATA_ALTERED' })
  end
end

-- A container of just the members that are in no leaf yet, which can only be read.
function members.last_lines(container)
  local last, text, start = require('records').empty(container.kind), container.text, 1
  while nodes.is_reference(text, start) do
    start = start + WIDTH
  end
  last.text = sub(text, start)
  adjust(last, nodes.measure(last.text))
  return last
end

-- How many members come before a spot.
function members.position_of(spot)
  local _, _, position = nodes.measure(sub(spot.text, 1, spot.start - 1))
  for i = 1, #spot.trail, 2 do
    for at = 1, spot.trail[i + 1] - 1, WIDTH do
      position = position + nodes.count_at(spot.trail[i], at)
    end
  end
  return position
end

-- The reference that takes the place of a branch whose text has changed by these amounts, or '' if nothing is left.
local function rebuilt(transaction, above, at, text, size, in_pieces, count)
  nodes.free(transaction, above, at)
  return text == '' and '' or nodes.make_like(transaction, above, at, text, size, in_pieces, count)
end

-- Puts `new` in place of a spot's bytes from `first` on.
local function rewrite(transaction, container, spot, first, new, count)
  local text, trail = spot.text, spot.trail
  local old_size, old_pieces = nodes.measure(first == spot.first and spot.value or sub(text, first, spot.last), 0)
  local size, in_pieces = nodes.measure(new, 0)
  size, in_pieces = size - old_size, in_pieces - old_pieces
  local keeps_totals = size == 0 and in_pieces == 0 and count == 0
  text = sub(text, 1, first - 1) .. new .. sub(text, spot.last + 1)
  for i = #trail - 1, 1, -2 do
    local above, at = trail[i], trail[i + 1]
    if keeps_totals and nodes.change_in_place(transaction, above, at, text) then return end
    local reference = rebuilt(transaction, above, at, text, size, in_pieces, count)
    text = sub(above, 1, at - 1) .. reference .. sub(above, at + WIDTH)
  end
  container.text, run.spent = text, run.spent + 2 + #text / 200
  adjust(container, size, in_pieces, count)
end

-- Whether a spot's text has room for this value. A leaf is never cut in two, so it must not grow far.
function members.has_room(spot, value)
  return #value <= FORMAT.SHORT_MEMBER or #spot.text - #spot.value + #value <= FORMAT.LARGEST_LEAF
end

-- Gives a member another value. What the old one refers to is left to the caller.
function members.replace(transaction, container, spot, value)
  -- A number stays where the script can add to it.
  if not (members.has_room(spot, value) or find(require('records').type_of(value), '[-%d]')) then
    value = require('pieces').make_plain(transaction, value)
  end
  rewrite(transaction, container, spot, spot.first, value, 0)
end

-- Removes a member. What its value refers to is left to the caller.
function members.remove(transaction, container, spot)
  if container.kind == '{' and #spot.trail > 0 then
    require('key_index').put(transaction, container.id, sub(spot.text, spot.start, spot.first - 1), false)
  end
  rewrite(transaction, container, spot, spot.start, '', -1)
end

-- Removes an array's elements from `index` on or, if it `keeps_back`, those before it. Returns them as a container
-- that can only be read or freed, since its lines and branches may come in any order.
function members.cut(transaction, container, index, keeps_back)
  local kept, removed, size, in_pieces, count = '', '', 0, 0, 0
  local function divide(front, back)
    local more_size, more_pieces, more = nodes.measure(keeps_back and front or back)
    size, in_pieces, count = size + more_size, in_pieces + more_pieces, count + more
    if keeps_back then
      kept, removed = kept .. back, front .. removed
    else
      kept, removed = front .. kept, removed .. back
    end
  end
  if index == 0 then
    divide('', container.text)
  elseif index == container.count then
    divide(container.text, '')
  else
    local spot = by_index(transaction, container, index)
    divide(sub(spot.text, 1, spot.start - 1), sub(spot.text, spot.start))
    for i = #spot.trail - 1, 1, -2 do
      local above, at = spot.trail[i], spot.trail[i + 1]
      kept = rebuilt(transaction, above, at, kept, -size, -in_pieces, -count)
      divide(sub(above, 1, at - 1), sub(above, at + WIDTH))
    end
  end
  container.text = kept
  adjust(container, -size, -in_pieces, -count)
  local taken = require('records').empty('[')
  taken.text = removed
  adjust(taken, size, in_pieces, count)
  return taken
end

-- Adds a branch to a text of branches, and folds the last ones while FANOUT of them have one height.
local function with_branch(transaction, branches, reference)
  local first = #branches + 1 - (FANOUT - 1) * WIDTH
  local height = byte(reference, 2)
  if first < 1 or byte(branches, first + 1) ~= height then return branches .. reference end
  local folded = sub(branches, first) .. reference
  local size, in_pieces, count = nodes.measure(folded, 0)
  local number = nodes.number_at(reference, 1)
  reference = nodes.make(transaction, string.char(height + 1), folded, size, in_pieces, count, number)
  return with_branch(transaction, sub(branches, 1, first - 1), reference)
end

-- How many more bytes of lines would make the last ones a leaf.
function members.room_at_the_end(container)
  local text = container.text
  return FORMAT.LEAF - (#text + 1 - (find(text, '\n', 1, true) or #text + 1))
end

-- Adds `count` lines at the end. With `may_wait`, indexing an object's keys may be left until after the call.
function members.add(transaction, container, lines, count, may_wait)
  local text, size, in_pieces = container.text, nodes.measure(lines, 0)
  adjust(container, size, in_pieces, count)
  run.spent = run.spent + 2 + (#text + #lines) / 300
  if #text + #lines < FORMAT.LEAF or #lines < members.room_at_the_end(container) then
    container.text = text .. lines
    return
  end
  local start = find(text, '\n', 1, true) or #text + 1
  local branches, earlier = sub(text, 1, start - 1), sub(text, start)
  local earlier_size, earlier_pieces, earlier_count = nodes.measure(earlier)
  local leaf, number = earlier .. lines, start > 1 and nodes.number_at(text, start - WIDTH) + 1 or 0
  if container.kind == '{' then require('key_index').add_leaf(transaction, container, leaf, number, may_wait) end
  container.text = with_branch(transaction, branches, nodes.make(
    transaction, 'a', leaf, earlier_size + size, earlier_pieces + in_pieces, earlier_count + count, number
  ))
end

return members
