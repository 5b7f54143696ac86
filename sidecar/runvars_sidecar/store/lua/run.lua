-- What holds for this whole run of the script: the sidecar's settings, the time, and the work done so far.

local settings = cmsgpack.unpack(ARGV[1])
local time = redis.call('TIME')
local microseconds = time[1] * 1000000 + time[2]

return {
  ttl = settings[1],
  keep_history = settings[2],
  max_value_bytes = settings[3],
  max_variable_bytes = settings[4],
  max_execution_bytes = settings[5],
  max_history_bytes = settings[6],
  channel = settings[7],
  primary = settings[8], -- changes when Redis restarts or fails over
  confirm = settings[9], -- the sidecar will wait for a replica or the disk
  full = settings[10], -- Redis is out of memory
  microseconds = microseconds,
  now = math.floor(microseconds / 1000),
  -- A script blocks all of Redis. Work is counted in rough microseconds, and none starts past the budget.
  spent = 0,
  BUDGET = 8000,
}
