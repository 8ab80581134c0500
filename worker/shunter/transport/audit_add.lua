#!lua
-- Add decisions to one set of the audit's sample, and keep those with the lowest ranks. audit_sample.py describes it.
-- KEYS: the index of the sets, and the set. ARGV: the set's name, the time, the set's size, the seconds that it is
-- kept and the most sets to keep, and then each decision's rank and JSON in turn.
-- Returns the rank below which a decision can still enter the set.
local index, set = KEYS[1], KEYS[2]
local name, now, size, ttl, most_sets = unpack(ARGV, 1, 5)

for i = 6, #ARGV, 2 do redis.call('ZADD', set, ARGV[i], ARGV[i + 1]) end
redis.call('ZREMRANGEBYRANK', set, size, -1)
redis.call('EXPIRE', set, ttl, 'NX')
local highest = redis.call('ZRANGE', set, size - 1, size - 1, 'WITHSCORES')[2]
-- Readers may have other settings, so they cannot tell from its length that a set is full.
if highest then redis.call('SET', set .. ':rate', highest, 'EX', math.max(redis.call('TTL', set), 1)) end

redis.call('ZADD', index, now, name)
redis.call('EXPIRE', index, ttl)
for _, old in ipairs(redis.call('ZRANGE', index, 0, -most_sets - 1)) do
  redis.call('DEL', index .. ':' .. old, index .. ':' .. old .. ':rate')
  redis.call('ZREM', index, old)
end
return highest or '1'
