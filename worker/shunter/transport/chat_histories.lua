#!lua
-- Offer or claim a conversation under a history, as chat_histories.py describes.
-- KEYS: the history's offers, scored by time; its mark of being ambiguous; the conversation that this request claimed.
-- ARGV: 'offer' or 'claim', a conversation's id, the seconds to keep all this, the start of each key of a conversation.
local offers, ambiguous, claimed = KEYS[1], KEYS[2], KEYS[3]
local conversation, ttl = ARGV[2], tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
-- Offers older than this are mostly of chats that were left, and their holds may have ended.
local RECENT_SECONDS = 60

redis.call('ZREMRANGEBYSCORE', offers, '-inf', now - ttl)
if ARGV[1] == 'offer' then
  redis.call('ZADD', offers, now, conversation)
  redis.call('EXPIRE', offers, ttl)
  if redis.call('ZCARD', offers) > 1 then redis.call('SET', ambiguous, '', 'EX', ttl) end
  return
end

local earlier = redis.call('GET', claimed)
if earlier then return earlier end
local offer = redis.call('ZRANGEBYSCORE', offers, now - RECENT_SECONDS, '+inf', 'LIMIT', 0, 1)[1]
  or redis.call('ZRANGE', offers, -1, -1)[1]
if offer and redis.call('EXISTS', ambiguous) == 1 then
  for i = 4, #ARGV do
    if redis.call('EXISTS', ARGV[i] .. offer) == 1 then redis.call('RENAME', ARGV[i] .. offer, ARGV[i] .. conversation) end
  end
elseif offer then
  conversation = offer
end
if offer then redis.call('ZREM', offers, offer) end
if redis.call('EXISTS', offers) == 0 then redis.call('DEL', ambiguous) end
redis.call('SET', claimed, conversation, 'EX', ttl)
return conversation
