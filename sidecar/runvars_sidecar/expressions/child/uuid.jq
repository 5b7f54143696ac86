# Goes around rows.jq when a program mentions uuid. The input then ends with a stride and a list of random UUIDs.
#
# jq has no state but a 32-bit counter, which rises with each label that is entered, in `first` and `limit` too.
# Each UUID belongs to `stride` counts in a row. Whoever takes it moves the counter past them, so none is taken twice.
# The counter is given out before the rows, and again for a further input of null, which tells how far a run got.
# The first two counts of a run go to this reading and to the label in rows.jq.
def _counter: label $here | try break $here catch .__jq;

_counter as $_start
| $_start,
  if . == null then empty else
    .[5] as $_stride
    | .[6] as $_uuids
    | def uuid:
        ((_counter - $_start - 2 + 4294967296) % 4294967296) as $count
        | ($_uuids[$count / $_stride | floor] // _refuse) as $uuid
        | if $_stride > 1 then range($count % $_stride + 1; $_stride) | label $skipped | empty else empty end,
          $uuid;
      ROWS
  end
