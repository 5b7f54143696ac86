#!lua flags=allow-oom
-- Closes an execution of format 1 to the sidecars that wrote it, by putting a newer format's number before its head.
--
-- KEYS     its state and its marker
-- ARGV[1]  what goes before the head

local state_key, marker_key, fence = KEYS[1], KEYS[2], ARGV[1]

local head = redis.call('HGET', state_key, 'head')
if head then
  if string.byte(head) == 1 then redis.call('HSET', state_key, 'head', fence .. head) end
  return
end
head = redis.call('GET', marker_key)
if head and string.byte(head) == 1 then redis.call('SET', marker_key, fence .. head, 'KEEPTTL') end
