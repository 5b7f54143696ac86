# What every program runs behind. Its input is [names, rows], and it gives one line for each row:
# "=" and the value's JSON, or "!" and why there is none. The rows share `names`, which is parsed once.
# A row is [the value of `.`, its own names, its own variables, the time or null, the key for its UUIDs].
# The engine fills in the words in capitals, and drops lines that are comments; no other line may have one.

# jq has no state but the clock. A new microsecond goes through six cubics with random coefficients, modulo a prime
# whose square a double holds exactly, and each gives three bytes. $hex spells every byte.
def _tick: now * 1e6 | round;
def _uuid($cubics; $hex):
  _tick as $before
  | ($before | until(. != $before; _tick) % 67108859) as $t
  | [$cubics[] as [$a, $b, $c, $d]
      | ((($a * $t + $b) % 67108859 * $t + $c) % 67108859 * $t + $d) % 67108859
      | $hex[. % 256] + $hex[. / 256 % 256] + $hex[. / 65536 % 256]]
  | add
  | {"0": "8", "1": "9", "2": "a", "3": "b", "4": "8", "5": "9", "6": "a", "7": "b", c: "8", d: "9", e: "a", f: "b"} as $variant
  | "\(.[:8])-\(.[8:12])-4\(.[13:16])-\(.[16:17] | $variant[.] // .)\(.[17:20])-\(.[20:32])";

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

def _rounded: error("arithmetic at or beyond 2^53 (9007199254740992) is not exact; keep such a number whole, or as a string");
def _is_wide: type == "number" and fabs >= 9007199254740992;
def _narrow: if _is_wide and (isinfinite | not) then _rounded end;

# Two literals compare by their digits, and a computed number compares as a double.
def _is_computed: tojson as $text | ($text | contains("e")) or (($text | test("[.E]") | not) and . == ($text + ".001" | tonumber));
def _exact_json:
  tojson as $text
  | if $text | test("null|[0-9]{16}|e\\+") then
      (.. | numbers
        | if isnan then error("the result has a NaN, which JSON cannot hold")
          elif isinfinite then error("the result has a number beyond a double's range")
          elif _is_wide and _is_computed then _rounded
          else empty end),
      $text
    else $text end;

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
