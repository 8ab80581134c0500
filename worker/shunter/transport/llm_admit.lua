-- Decide whether one more call to the LLM may start, and count it if so.
-- KEYS: pause, breaker, calls. ARGV: call id, calls a minute, failures that open the breaker, probe time in ms.
-- Returns {verdict, milliseconds until it may change}.
local pause, breaker, calls = KEYS[1], KEYS[2], KEYS[3]
local id, cap, threshold, probe_ms = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- redis-py may retry the script, and a call must be counted only once.
if redis.call('ZSCORE', calls, id) then return {'admitted', 0} end

local state = redis.call('HMGET', breaker, 'failures', 'probe_at')
local tripped = tonumber(state[1] or 0) >= threshold
if tripped and now < tonumber(state[2]) then return {'breaker_open', 0} end

local paused = redis.call('PTTL', pause)
if paused > 0 then return {'paused', paused} end

redis.call('ZREMRANGEBYSCORE', calls, '-inf', now - 60000)
if redis.call('ZCARD', calls) >= cap then return {'capped', 0} end
redis.call('ZADD', calls, now, id)
redis.call('PEXPIRE', calls, 60000)

-- This is the open breaker's one trial call. Others are refused until it ends or would have timed out.
if tripped then redis.call('HSET', breaker, 'probe_at', now + probe_ms) end
return {'admitted', 0}
