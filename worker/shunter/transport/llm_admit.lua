-- Decide whether one more call to the LLM may start, and count it if so.
-- KEYS: pause, breaker, calls, this catalogue's calls, the catalogues' names, the unnamed catalogue's bundles.
-- ARGV: call id, calls a minute, failures that open the breaker, probe time in ms.
-- Returns {verdict, milliseconds until it may change}.
local pause, breaker, calls = KEYS[1], KEYS[2], KEYS[3]
local own_calls, names, unnamed = KEYS[4], KEYS[5], KEYS[6]
local id, cap, threshold, probe_ms = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
-- This much of the cap is kept for catalogues that have used less than an even share of it.
local RESERVED = 0.2
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- redis-py may retry the script, and a call must be counted only once.
if redis.call('ZSCORE', calls, id) then return {'admitted', 0} end

local state = redis.call('HMGET', breaker, 'failures', 'probe_at')
local tripped = tonumber(state[1] or 0) >= threshold
if tripped and now < tonumber(state[2]) then return {'breaker_open', 0} end

local paused = redis.call('PTTL', pause)
if paused > 0 then return {'paused', paused} end

local function in_last_minute(key)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now - 60000)
  return redis.call('ZCARD', key)
end

local total, own = in_last_minute(calls), in_last_minute(own_calls)
local catalogs = math.max(redis.call('SCARD', names) + redis.call('EXISTS', unnamed), 1)
if total >= cap then return {'capped', 0} end
if own >= cap / catalogs and total >= math.floor(cap * (1 - RESERVED)) then return {'over_share', 0} end
for _, key in ipairs({calls, own_calls}) do
  redis.call('ZADD', key, now, id)
  redis.call('PEXPIRE', key, 60000)
end

-- This is the open breaker's one trial call. Others are refused until it ends or would have timed out.
if tripped then redis.call('HSET', breaker, 'probe_at', now + probe_ms) end
return {'admitted', 0}
