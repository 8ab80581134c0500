#!lua
-- Move the dead letter ARGV[1] from KEYS[1] back to the stream KEYS[2], as the fields that follow. KEYS[3] is the notice
-- that `wait` would find.
if #redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1]) == 0 then return 0 end
redis.call('XADD', KEYS[2], '*', unpack(ARGV, 2))
redis.call('DEL', KEYS[3])
return redis.call('XDEL', KEYS[1], ARGV[1])
