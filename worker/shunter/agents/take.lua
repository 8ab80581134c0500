-- Take one message for an agent: one whose lease has expired, or else the next in the queue. The message is kept in the
-- agent's `hold` (a hash) until the agent has finished it.
-- KEYS: the queue, the leases (a sorted set of holds by expiry time), this agent's hold.
-- ARGV: 'list' or 'stream', the lease in seconds.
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

-- If the hold exists already, the reply to the last call was lost, so return the same message again.
if redis.call('EXISTS', hold) == 0 then
  local expired = redis.call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 1)[1]
  if expired then
    redis.call('ZREM', leases, expired)
  end
  if expired and redis.call('EXISTS', expired) == 1 then
    redis.call('RENAME', expired, hold)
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
