-- Sets a live change (two arguments) or removes one (one argument), and returns them all. They outlive the last
-- instance that reads them by 30 days.
if #ARGV == 2 then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
elseif #ARGV == 1 then
  redis.call('HDEL', KEYS[1], ARGV[1])
end
redis.call('EXPIRE', KEYS[1], 30 * 24 * 3600)
return redis.call('HGETALL', KEYS[1])
