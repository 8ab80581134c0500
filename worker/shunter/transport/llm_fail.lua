-- Count a failed call to the LLM against the breaker, and pause all workers for as long as the server asked.
-- KEYS: pause, breaker. ARGV: Retry-After, cool-down and how long failures are remembered, each in ms.
local pause, breaker = KEYS[1], KEYS[2]
local retry_after_ms, cool_down_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- A reply with Retry-After pauses calls, and does not count towards opening the breaker.
if retry_after_ms > 0 then
  if retry_after_ms > redis.call('PTTL', pause) then redis.call('SET', pause, 1, 'PX', retry_after_ms) end
  return
end
redis.call('HINCRBY', breaker, 'failures', 1)
redis.call('HSET', breaker, 'probe_at', now + cool_down_ms)
redis.call('PEXPIRE', breaker, ARGV[3])
