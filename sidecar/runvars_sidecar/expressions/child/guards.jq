# Added to the prelude when a program or its inputs have a number that a double may not hold. Checking the result is
# not enough then, since `$id + 1 | tostring` and `$id % 10` hide the rounding. jq's operators call these functions.
def _operands($a; $b): if ($a | type) == "number" and ($b | type) == "number" then ($a, $b | _narrow | empty), . end;
def _add($a; $b): $a + $b;
def _subtract($a; $b): $a - $b;
def _over($a; $b): $a / $b;
def _modulo($a; $b): $a % $b;
def _plus(a; b): b as $b | a as $a | _operands($a; $b) | _add($a; $b);
def _minus(a; b): b as $b | a as $a | _operands($a; $b) | _subtract($a; $b);
def _multiply(a; b): b as $b | a as $a | _operands($a; $b) | _times($a; $b) | _narrow;
def _divide(a; b): b as $b | a as $a | _operands($a; $b) | _over($a; $b);
def _mod(a; b): b as $b | a as $a | _operands($a; $b) | _modulo($a; $b);
def add(f): reduce f as $each (null; . + $each);
def add: add(.[]);
def _floor: floor;
def _ceil: ceil;
def _round: round;
def _trunc: trunc;
def floor: _narrow | _floor;
def ceil: _narrow | _ceil;
def round: _narrow | _round;
def trunc: _narrow | _trunc;
