-- Part of settle.lua: lets an urgent message pass the others on a list that is filled on the left and emptied on the
-- right. It goes behind earlier urgent messages, and never passes a message of its own conversation.
--
-- Agents take messages without telling anyone, so positions are worked out from the list's length and a hash of counts:
--   total      the messages added
--   appended   those of them that were added at the back
--   last       the place of the latest urgent message, counted from the first message ever added
--   streak     the urgent messages added since one let an ordinary message go first
-- A sorted set has, for each conversation, the value of `appended` at its latest appended message. Nothing is counted
-- for a list until it gets an urgent message or one of a conversation.

-- After this many urgent messages an ordinary one goes next, so that ordinary ones keep moving.
local URGENT_IN_A_ROW = 4
-- Inserting takes time in proportion to the messages in front, which are popped and pushed back, or to those behind,
-- which LINSERT searches. Each limit is about 2 ms of Redis's time. Past both, an urgent message goes to the back.
local MAX_IN_FRONT, MAX_BEHIND = 1000, 15000
local COUNTS_KEPT_SECONDS = 7 * 24 * 3600

-- Insert a message behind the first `ahead` messages by the quicker way. Return false if both are too slow.
local function insert_behind(list, length, ahead, message)
  local popping, searching = ahead / MAX_IN_FRONT, (length - ahead) / MAX_BEHIND
  if math.min(popping, searching) > 1 then return false end
  if searching < popping then
    redis.call('LINSERT', list, 'BEFORE', redis.call('LINDEX', list, -ahead), message)
  else
    local popped, back_to_front = ahead > 0 and redis.call('RPOP', list, ahead) or {}, {message}
    for i = #popped, 1, -1 do table.insert(back_to_front, popped[i]) end
    redis.call('RPUSH', list, unpack(back_to_front))
  end
  return true
end

-- Insert an urgent message near the front. Return whether that was done.
local function overtake(list, length, counts, message)
  local stored = redis.call('HMGET', counts, 'total', 'last', 'streak')
  local taken = (stored[1] or 0) - length
  local ahead, streak = math.max((stored[2] or taken) - taken, 0), (stored[3] or 0) + 1
  if streak > URGENT_IN_A_ROW then ahead, streak = ahead + 1, 1 end
  if ahead >= length then ahead, streak = length, 0 end
  if not insert_behind(list, length, ahead, message) then return false end
  redis.call('HSET', counts, 'last', taken + ahead + 1, 'streak', streak)
  return true
end

local function push_by_priority(push, key_prefix)
  local list, message = push.key, push.command[#push.command]
  local counts, conversations = key_prefix .. 'counts:' .. list, key_prefix .. 'conversations:' .. list
  local appended = redis.call('HGET', counts, 'appended')
  if not (appended or push.urgent or push.conversation) then return redis.call('LPUSH', list, message) end

  local length = redis.call('LLEN', list)
  redis.call('ZREMRANGEBYSCORE', conversations, '-inf', (appended or 0) - length)
  local may_pass = push.urgent and not (push.conversation and redis.call('ZSCORE', conversations, push.conversation))
  if may_pass and overtake(list, length, counts, message) then
    redis.call('HSETNX', counts, 'appended', 0)
  else
    redis.call('LPUSH', list, message)
    appended = redis.call('HINCRBY', counts, 'appended', 1)
    if push.conversation then redis.call('ZADD', conversations, appended, push.conversation) end
  end
  redis.call('HINCRBY', counts, 'total', 1)
  if push.urgent or push.conversation then
    redis.call('EXPIRE', counts, COUNTS_KEPT_SECONDS)
    redis.call('PEXPIREAT', conversations, redis.call('PEXPIRETIME', counts))
  end
end
