#!lua flags=allow-oom
-- Return the ids of a stream's entries that have been pending for too long.
-- A turn that waits for earlier turns is not overdue, since its deadline starts when its turn comes. Its clock is reset.
-- KEYS: the stream, the ready conversations. ARGV: the consumer group, the idle milliseconds, the most ids to return,
-- the start of the keys of conversations' queues, which take_turns.lua describes.
-- Returns {1 if more entries may be overdue, the ids}.
local stream, ready = KEYS[1], KEYS[2]
local group, idle, wanted, queues = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local CHECKED_AT_ONCE = 500

--include turn_ids

local function is_waiting(id)
  local entry = redis.call('XRANGE', stream, id, id)[1]
  local conversation = entry and conversation_of(entry)
  local waiting = conversation and redis.call('ZSCORE', queues .. conversation, padded(id) .. '+')
  -- Have a worker look at the queue, in case the turn before this one was deleted by hand.
  if waiting then redis.call('SADD', ready, conversation) end
  return waiting
end

local pending, overdue = redis.call('XPENDING', stream, group, 'IDLE', idle, '-', '+', CHECKED_AT_ONCE), {}
for _, one in ipairs(pending) do
  local id, consumer = one[1], one[2]
  if is_waiting(id) then
    redis.call('XCLAIM', stream, group, consumer, 0, id, 'JUSTID')
  else
    table.insert(overdue, id)
    if #overdue == wanted then return {1, overdue} end
  end
end
return {#pending == CHECKED_AT_ONCE and 1 or 0, overdue}
