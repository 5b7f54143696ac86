# Runs a program in each row, and gives one line for each: "=" and the value's JSON, or "!" and why there is none.
# Its input starts with [rows, names, variables, whether to walk results, the time or null].
# What the rows share is parsed once. A row is [the value of `.`, its own names, its own variables].
{} as $ENV
| . as [$_rows, $_names, $_variables, $_walks, $_now]
| $_rows[]
| BINDINGS
  def now: $_now // _refuse;
  def timestamp: now | floor;
  def timestamp_iso8601: timestamp | todate;

  try (
    [first(.[0] | GUARDS (PROGRAM))]
    | if length == 0 then "!the program gave no result" else "=" + (.[0] | _exact_json($_walks)) end
  ) catch ("!" + tostring)
