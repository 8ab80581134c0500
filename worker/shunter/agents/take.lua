-- Give an agent one message and keep a copy until the agent is done with it.
-- KEYS: the queue, the leases (agent's hold -> when it lapses), this agent's hold. ARGV: list | stream, lease seconds.
-- Returns {message, how many agents have taken it}, or nil.
local queue, leases, hold = KEYS[1], KEYS[2], KEYS[3]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function pop()
  if ARGV[1] == 'list' then
    return redis.call('RPOP', queue)
  end
  local entry = redis.call('XRANGE', queue, '-', '+', 'COUNT', 1)[1]
  if entry then
    redis.call('XDEL', queue, entry[1])
    return entry[2][2]
  end
end

-- A hold that is already there means that the reply to the last call was lost.
if redis.call('EXISTS', hold) == 0 then
  local lapsed = redis.call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 1)[1]
  if lapsed then
    redis.call('ZREM', leases, lapsed)
  end
  if lapsed and redis.call('EXISTS', lapsed) == 1 then
    redis.call('RENAME', lapsed, hold)
  else
    local message = pop()
    if not message then
      return nil
    end
    redis.call('HSET', hold, 'message', message)
  end
  redis.call('HINCRBY', hold, 'takes', 1)
end
redis.call('ZADD', leases, now + ARGV[2], hold)
return redis.call('HMGET', hold, 'message', 'takes')
