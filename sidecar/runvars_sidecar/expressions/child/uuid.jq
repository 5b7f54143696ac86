# Added to the prelude when a program mentions uuid.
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
