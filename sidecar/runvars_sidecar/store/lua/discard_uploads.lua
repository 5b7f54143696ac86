#!lua flags=allow-oom
-- Deletes the uploaded pieces that nothing has come to hold, as when their call was refused or was a repeat.
--
-- It is the last step of the transaction that uploads them, and is sent whole, so that it runs even if Redis has lost
-- the main script. No piece is therefore ever left without a holder, or in a key without an expiry.
--
-- KEYS[1]  an execution's values
-- ARGV     the ids of the pieces

for _, id in ipairs(ARGV) do
  if redis.call('HEXISTS', KEYS[1], id .. 'n') == 0 then redis.call('HDEL', KEYS[1], id) end
end
