# What every program runs behind. Its input is [names, rows], and it gives one line for each row:
# "=" and the value's JSON, or "!" and why there is none. The rows share `names`, which is parsed once.
# A row is [the value of `.`, its own names, its own variables, the time or null, the key for its UUIDs].
# The engine fills in the words in capitals, and drops lines that are comments; no other line may have one.

GENERATOR

# Nothing else can halt, so an early end tells the engine that a generated value was refused. `try` cannot catch it.
def _refuse: halt;
def _unavailable($name): error("\($name) is not available");
def halt: _unavailable("halt");
def halt_error: _unavailable("halt_error");
def halt_error($status): halt_error;
def input: _unavailable("input");
def inputs: _unavailable("inputs");
def modulemeta: _unavailable("modulemeta");
def env: {};

def _rounded: error("this would round an integer of 2^53 (9007199254740992) or more; use an expression or increment for it");
def _is_wide: type == "number" and fabs >= 9007199254740992 and (isinfinite | not);
def _narrow: if _is_wide then _rounded end;

# Two literals compare by their digits, and a computed number compares as a double.
# A computed number with an exponent is in order if the program's own text asks for a float.
def _may_be_rounded:
  tojson as $text
  | if $text | contains("e") then FLOATS | not
    elif $text | contains(".") or contains("E") then false
    else . == ($text + ".001" | tonumber) end;

# Walking a value is slow, so its text is asked first. A NaN is written as null, and so reads back as another value.
def _exact_json:
  tojson as $text
  | if $text | test("(^|[-:,\\[])(9[0-9]{15}|[0-9]{17})|[0-9]e\\+") then
      (.. | numbers | select(fabs >= 9007199254740992)
        | if isinfinite then error("the result has a number beyond a double's range")
          elif _may_be_rounded then _rounded
          else empty end),
      .
    end
  | if ($text | contains("null")) and . != ($text | fromjson) then error("the result has a NaN, which JSON cannot hold") end
  | $text;

def _times(a; b): a * b;
def _multiply(a; b): _times(a; b) | _narrow;
GUARDS

{} as $ENV
| .[0] as $_shared
| .[1][] as [$_dot, $_own, $_variables, $_now, $_key]
| ($_shared + $_own | .data += $_variables) as {BINDINGS}

| def now: $_now // _refuse;
  def timestamp: now | floor;
  def timestamp_iso8601: timestamp | todate;
  def uuid: _uuid($_key // _refuse; $_shared["#hex"]);

  try ([first($_dot | (PROGRAM))] | if length == 0 then "!the program gave no result" else "=" + (.[0] | _exact_json) end)
  catch ("!" + tostring)
