-- The commands that runvars needs and this connection's ACL user may not run.
-- ARGV[1] is the namespace's channel.

local channel = ARGV[1]
local key = string.gsub(channel, 'wake$', '{any}:state')
local needed = {
  { 'TIME' },
  { 'GET', key },
  { 'SET', key, '' },
  { 'UNLINK', key },
  { 'PEXPIREAT', key, 0 },
  { 'HGET', key, '' },
  { 'HSET', key, '', '' },
  { 'HDEL', key, '' },
  { 'ZADD', key, 0, '' },
  { 'ZREM', key, '' },
  { 'ZCARD', key },
  { 'ZRANGEBYLEX', key, '-', '+' },
  { 'RPUSH', key, '' },
  { 'LLEN', key },
  { 'LINDEX', key, 0 },
  { 'LRANGE', key, 0, 0 },
  { 'LTRIM', key, 0, 0 },
  { 'PUBLISH', channel, '' },
}

local denied = {}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
end
return denied
