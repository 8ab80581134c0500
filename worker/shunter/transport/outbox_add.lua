-- Part of settle.lua and outbox.lua: adding a message to the outbox. outbox.py describes the keys under `outbox`.

-- Scores in an endpoint's sorted set are the times at which messages may be sent. This offset puts urgent ones first.
local URGENT_OFFSET = -1e13

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Let relays take a message, and wake one of them.
local function make_ready(outbox, number)
  local endpoint, created, urgent = unpack(redis.call('HMGET', outbox .. 'message:' .. number, 'endpoint', 'created', 'urgent'))
  redis.call('ZADD', outbox .. 'ready:' .. endpoint, created + urgent * URGENT_OFFSET, number)
  redis.call('SADD', outbox .. 'endpoints', endpoint)
  if redis.call('LLEN', outbox .. 'wake') == 0 then
    redis.call('LPUSH', outbox .. 'wake', '')
    redis.call('EXPIRE', outbox .. 'wake', 60)
  end
end

local function add_to_outbox(outbox, push)
  local message, created = push.outbox, now_ms()
  -- Messages with equal scores are sorted as text, so numbers have a fixed width.
  local number = string.format('%015d', redis.call('INCR', outbox .. 'count'))
  redis.call('HSET', outbox .. 'message:' .. number, 'queue', push.queue, 'endpoint', message.endpoint,
    'destination', message.destination, 'delivery_id', message.delivery_id, 'decision', push.command[1],
    'conversation', push.conversation or '', 'urgent', push.urgent and 1 or 0, 'created', created)
  redis.call('ZADD', push.key, created, number)
  redis.call('HSET', outbox .. 'numbers', message.delivery_id, number)
  if not push.conversation or redis.call('RPUSH', outbox .. 'conversation:' .. push.conversation, number) == 1 then
    make_ready(outbox, number)
  end
end
