# Added to the prelude when a program may meet a number that a double does not hold. Checking the result is not
# enough then, since `$id + 1 | tostring` and `$id % 10` hide the rounding. jq's operators call these functions.
# A wide number in plain digits is an integer, which must stay exact. One with an exponent is a float, which may round.
def _is_float: tojson | contains("E") or contains("e") or contains(".");
def _is_wide_integer: _is_wide and (tojson | contains("E") or contains("e") | not);

# The digits without the zeros at their end, and those zeros.
def _split_zeros: tojson | capture("^(?<digits>.*?)(?<zeros>0*)$");

# The same number as a literal with an exponent, so that later operations and the last check know it for a float.
def _as_float:
  if _is_float then tojson else _split_zeros | "\(.digits)e\(.zeros | length)" end | tonumber;

def _checked($a; $b):
  if ($a | _is_wide_integer) or ($b | _is_wide_integer) then _rounded
  elif _is_wide | not then .
  elif ($a | _is_float) or ($b | _is_float) then _as_float
  else _rounded end;

def _exact_product($a; $b):
  ($a | _split_zeros) as $x
  | ($b | _split_zeros) as $y
  | "\(_times($x.digits | tonumber; $y.digits | tonumber) | _narrow)\($x.zeros)\($y.zeros)"
  | tonumber;

def _add(a; b): a + b;
def _subtract(a; b): a - b;
def _over(a; b): a / b;
def _modulo(a; b): a % b;
def _is_plain($a; $b): type != "number" or fmax(fabs; fmax($a | fabs; $b | fabs)) < 9007199254740992;

# Binding an array to a name would make jq copy it at every `. + [$x]`.
def _plus(a; b): b as $b
  | if $b | type != "number" then _add(a; $b)
    else a as $a | _add($a; $b) | if $a == null or _is_plain($a; $b) then . else _checked($a; $b) end end;
def _minus(a; b): b as $b | a as $a | _subtract($a; $b) | if _is_plain($a; $b) then . else _checked($a; $b) end;
def _multiply(a; b): b as $b | a as $a | _times($a; $b)
  | if _is_plain($a; $b) then .
    elif _is_wide and (($a | _is_float) or ($b | _is_float) | not) then _exact_product($a; $b)
    else _checked($a; $b) end;

# A small quotient, such as nanoseconds as seconds, is an ordinary fraction: the digits lost lie far behind its point.
def _divide(a; b): b as $b | a as $a | _over($a; $b) | if _is_plain($a; $b) or fabs < 1e13 then . else _checked($a; $b) end;
def _mod(a; b): b as $b | a as $a | _modulo($a | _narrow; $b | _narrow);
def add(f): reduce f as $each (null; . + $each);
def add: add(.[]);

def _whole(f): if _is_wide | not then f elif _is_wide_integer and _is_float then _rounded else . end;
def _floor: floor;
def _ceil: ceil;
def _round: round;
def _trunc: trunc;
def floor: _whole(_floor);
def ceil: _whole(_ceil);
def round: _whole(_round);
def trunc: _whole(_trunc);
