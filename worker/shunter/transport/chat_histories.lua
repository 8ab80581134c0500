#!lua
-- Offer or claim a conversation under a history, as chat_histories.py describes.
-- KEYS: the hash of what the history's chats have in common; the set of those that were asked a question; the
-- conversation that this request claimed; the sorted set of waiting requests.
-- ARGV: 'offer' or 'claim', a conversation's id, the scene that answered, the seconds to keep all this, and the start
-- of the keys of a hold and of a waiting request.
local history, asked, claimed, due_questions = unpack(KEYS)
local action, conversation, scene, ttl, hold, waiting = unpack(ARGV)

local function keep_if_common(field, value)
  if redis.call('HGET', history, field) ~= value then redis.call('HDEL', history, field) end
end

local function offer()
  local holder = redis.call('GET', hold .. conversation)
  if redis.call('EXISTS', history) == 0 then
    redis.call('HSET', history, 'owner', conversation, 'scene', scene)
    if holder then redis.call('HSET', history, 'holder', holder) end
  end
  keep_if_common('owner', conversation)
  keep_if_common('scene', scene)
  keep_if_common('holder', holder)
  redis.call('HSET', history, 'hold_ends', redis.call('PEXPIRETIME', hold .. conversation))
  redis.call('EXPIRE', history, ttl)
  if redis.call('EXISTS', waiting .. conversation) == 1 then
    redis.call('SADD', asked, conversation)
    redis.call('EXPIRE', asked, ttl)
  end
end

-- The waiting requests of a history have the same text and `meta`, and no agent has seen one. So any will do.
local function take_waiting_request()
  while true do
    local other = redis.call('SPOP', asked)
    if not other then return end
    local due = redis.call('ZSCORE', due_questions, waiting .. other)
    if due and redis.call('EXISTS', waiting .. other) == 1 then
      redis.call('RENAME', waiting .. other, waiting .. conversation)
      redis.call('ZREM', due_questions, waiting .. other)
      redis.call('ZADD', due_questions, due, waiting .. conversation)
      return
    end
  end
end

local function claim()
  local owner, holder, hold_ends = unpack(redis.call('HMGET', history, 'owner', 'holder', 'hold_ends'))
  if owner then
    redis.call('HDEL', history, 'owner')
    redis.call('SREM', asked, owner)
    return owner
  end
  if holder and tonumber(hold_ends) > 0 then redis.call('SET', hold .. conversation, holder, 'PXAT', hold_ends) end
  take_waiting_request()
  return conversation
end

if action == 'offer' then return offer() end
local found = redis.call('GET', claimed) or claim()
redis.call('SET', claimed, found, 'EX', ttl)
return {found, redis.call('HGET', history, 'scene') or ''}
