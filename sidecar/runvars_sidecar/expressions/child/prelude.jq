# The definitions that every program runs behind. rows.jq follows them.
# In all these files the engine fills in the words in capitals, and drops lines that are comments; no other line may
# have one.

TIMES

# Nothing else can halt, so an early end tells the engine that it gave no time or too few UUIDs. `try` cannot catch it.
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

# Walking a value is slow, so the engine asks for it only if a wide number is about.
# A NaN is written as null, and so reads back as another value.
def _exact_json($walks):
  tojson as $text
  | if $walks then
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
