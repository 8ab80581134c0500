#!lua
-- Move a dead letter back to its stream. Returns 1, or 0 if the dead letter no longer exists.
-- KEYS: the dead letters, the stream, the key that tells `wait` of the failure. ARGV: the letter's id, then its fields.
if #redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1]) == 0 then return 0 end
redis.call('XADD', KEYS[2], '*', unpack(ARGV, 2))
redis.call('DEL', KEYS[3])
return redis.call('XDEL', KEYS[1], ARGV[1])
