#!lua flags=allow-oom
-- Puts a finished copy in the place of a fenced execution, unless another sidecar has done so first.
--
-- KEYS     the state, the marker, a key that only format 1 has, and then pairs of a copy's key and the key it replaces
-- ARGV[1]  the fenced head that was copied
-- ARGV[n]  for each pair, when the key expires

local state_key, marker_key, obsolete_key, fenced_head = KEYS[1], KEYS[2], KEYS[3], ARGV[1]

if (redis.call('HGET', state_key, 'head') or redis.call('GET', marker_key)) ~= fenced_head then return end
-- The last two pairs are for the recent notes and the marker. The copy may have expired, or lost its last part.
if redis.call('HGET', KEYS[#KEYS - 3], 'parts') ~= 'all' or redis.call('EXISTS', KEYS[#KEYS - 1]) == 0 then return end

redis.call('UNLINK', obsolete_key)
for pair = 1, #ARGV - 1 do
  local copy, key = KEYS[2 + 2 * pair], KEYS[3 + 2 * pair]
  redis.call('UNLINK', key)
  if redis.call('EXISTS', copy) == 1 then
    redis.call('RENAME', copy, key)
    redis.call('PEXPIREAT', key, ARGV[1 + pair])
  end
end
