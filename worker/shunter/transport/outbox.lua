#!lua flags=allow-oom
-- What a relay does with the outbox. It runs when Redis is full too, because sending messages makes room.
-- ARGV: the start of the outbox's keys, the name of an action below, and the JSON of that action's arguments.
--include outbox_add
local outbox, args, now = ARGV[1], cjson.decode(ARGV[3]), now_ms()
local actions = {}

-- Every fifth message taken is an ordinary one if any is due, so that they keep moving while urgent ones come.
local ORDINARY_EVERY = 5
local ERROR_KEPT_SECONDS = 300

local function message_key(number) return outbox .. 'message:' .. number end

local function next_due(ready)
  local function first_from(score) return redis.call('ZRANGEBYSCORE', ready, score, now, 'LIMIT', 0, 1)[1] end
  local first = first_from('-inf')
  if first and tonumber(redis.call('ZSCORE', ready, first)) < 0 then
    local passes = redis.call('INCR', ready .. ':passes')
    redis.call('EXPIRE', ready .. ':passes', 3600)
    return passes % ORDINARY_EVERY == 0 and first_from(0) or first
  end
  return first
end

-- Return the message's endpoint and queue if this attempt still holds its lease.
local function held(message)
  local holder, endpoint, queue = unpack(redis.call('HMGET', message_key(message.number), 'holder', 'endpoint', 'queue'))
  if tonumber(holder) == message.attempt then return endpoint, queue end
end

local function remove(number)
  local endpoint, queue, delivery_id, conversation =
    unpack(redis.call('HMGET', message_key(number), 'endpoint', 'queue', 'delivery_id', 'conversation'))
  redis.call('DEL', message_key(number))
  redis.call('ZREM', outbox .. 'ready:' .. endpoint, number)
  redis.call('ZREM', outbox .. 'queue:' .. queue, number)
  if redis.call('HGET', outbox .. 'numbers', delivery_id) == number then
    redis.call('HDEL', outbox .. 'numbers', delivery_id)
  end
  if conversation ~= '' then
    local turns = outbox .. 'conversation:' .. conversation
    local was_first = redis.call('LINDEX', turns, 0) == number
    redis.call('LREM', turns, 1, number)
    local following = redis.call('LINDEX', turns, 0)
    if was_first and following then make_ready(outbox, following) end
  end
end

-- Lease the messages that are due: `room[endpoint]` of them for each endpoint, or else `default_room`.
function actions.take()
  local taken = {}
  for _, endpoint in ipairs(redis.call('SMEMBERS', outbox .. 'endpoints')) do
    local ready = outbox .. 'ready:' .. endpoint
    for _ = 1, args.room[endpoint] or args.default_room do
      local number = next_due(ready)
      if not number then break end
      local attempt = redis.call('HINCRBY', message_key(number), 'attempts', 1)
      redis.call('HSET', message_key(number), 'holder', attempt)
      redis.call('ZADD', ready, now + args.lease_ms, number)
      taken[#taken + 1] = {number, attempt, endpoint, unpack(redis.call('HMGET', message_key(number), 'destination', 'decision'))}
    end
    if redis.call('EXISTS', ready) == 0 then redis.call('SREM', outbox .. 'endpoints', endpoint) end
  end
  return taken
end

function actions.renew()
  for _, message in ipairs(args.messages) do
    local endpoint = held(message)
    if endpoint then redis.call('ZADD', outbox .. 'ready:' .. endpoint, now + args.lease_ms, message.number) end
  end
end

function actions.retry()
  local endpoint, queue = held(args)
  if not endpoint then return 0 end
  redis.call('HDEL', message_key(args.number), 'holder')
  redis.call('ZADD', outbox .. 'ready:' .. endpoint, now + args.delay_ms, args.number)
  redis.call('SET', outbox .. 'error:' .. queue, args.error, 'EX', ERROR_KEPT_SECONDS)
  return 1
end

-- Remove a message and run `command`, if there is one. Only the holder may give a message up, but any attempt that
-- succeeded may finish it.
function actions.finish()
  local queue = redis.call('HGET', message_key(args.number), 'queue')
  if not queue or not (args.delivered or held(args)) then return 0 end
  if #args.command > 0 then redis.call(unpack(args.command)) end
  if args.delivered then redis.call('DEL', outbox .. 'error:' .. queue) end
  remove(args.number)
  return 1
end

function actions.withdraw()
  if redis.call('EXISTS', message_key(args.number)) == 1 then remove(args.number) end
end

return actions[ARGV[2]]()
