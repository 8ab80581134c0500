#!lua
-- Keep the turns of each conversation in stream order, and hand out those that can be decided now.
--
-- A conversation's queue is a sorted set of the ids of its unfinished entries, padded so that they sort as text. An id
-- that is followed by itself with a "+" is waiting: a worker has read the turn and left it for whoever finishes the turn
-- before it. settle.lua removes finished turns, and lists a conversation as ready when its first turn is waiting.
--
-- ARGV[1] is the JSON of keys and names, ARGV[2] a JSON list of the {entry id, conversation, urgent} that were read,
-- and ARGV[3] the most turns to hand out for one conversation. With an empty list, ready conversations are taken.
-- Returns a list of {conversation, {state, reply, hold, waiting}, turns}. A turn is {id, fields}, or {id} if the caller
-- has it. Returns nil if it must be called again.
local config, arrived, limit = cjson.decode(ARGV[1]), cjson.decode(ARGV[2]), tonumber(ARGV[3])

-- An urgent turn may be read from deep in a backlog, and scanning all of that at once would block Redis.
local SCANNED_AT_ONCE = 1024

--include turn_ids

local function unpadded(member)
  local time, sequence = member:match('0*(%d+)-0*(%d+)')
  return time .. '-' .. sequence
end

local function find(id)
  return redis.call('XRANGE', config.stream, id, id)[1]
end

local function enqueue(conversation, member)
  redis.call('ZADD', config.turns .. conversation, 0, member)
  redis.call('EXPIRE', config.turns .. conversation, config.queue_ttl)
end

-- Queue every turn up to the entry `last`, whoever has read it. Finished entries have left the stream, and the cursor
-- skips those that were seen before. Returns the queued ids as the keys of a table, or nil if there is more to scan.
local function enqueue_up_to(last)
  local cursor, queued = redis.call('GET', config.cursor), {}
  if cursor and padded(cursor) >= padded(last) then return queued end
  local entries = redis.call('XRANGE', config.stream, cursor and '(' .. cursor or '-', last, 'COUNT', SCANNED_AT_ONCE)
  for _, entry in ipairs(entries) do
    local conversation = conversation_of(entry)
    if conversation then
      enqueue(conversation, padded(entry[1]))
      queued[entry[1]] = true
    end
  end
  local more = #entries == SCANNED_AT_ONCE
  redis.call('SET', config.cursor, more and entries[#entries][1] or last, 'EX', config.cursor_ttl)
  if not more then return queued end
end

-- Let the unread turns before an urgent one pass the backlog with it, as turns that are waiting.
local function bring_forward(queue, urgent)
  for _, member in ipairs(redis.call('ZRANGEBYLEX', queue, '-', '(' .. padded(urgent), 'LIMIT', 0, SCANNED_AT_ONCE)) do
    local id = unpadded(member)
    if #redis.call('XPENDING', config.stream, config.group, id, id, 1) == 0 then
      local claimed = redis.call('XCLAIM', config.stream, config.group, config.consumer, 0, id, 'FORCE', 'JUSTID')
      if #claimed > 0 then redis.call('ZADD', queue, 0, padded(id) .. '+') end
    end
  end
end

-- Return the turns at the front of a queue that are the caller's `own` or are waiting.
local function front(queue, own)
  local members, turns = redis.call('ZRANGE', queue, 0, 2 * limit - 1), {}
  for i, member in ipairs(members) do
    if #turns == limit then break end
    if member:sub(-1) ~= '+' then
      local id = unpadded(member)
      local turn = own[id] and {id} or find(id)
      if not turn then
        -- Something other than a worker deleted the entry.
        redis.call('ZREM', queue, member, member .. '+')
        return front(queue, own)
      end
      if not (own[id] or members[i + 1] == member .. '+') then break end
      table.insert(turns, turn)
    end
  end
  return turns
end

local own, conversations = {}, {}
if #arrived == 0 then
  conversations = redis.call('SPOP', config.ready, config.ready_at_once)
else
  local last, seen = arrived[1][1], {}
  for _, turn in ipairs(arrived) do
    if padded(turn[1]) > padded(last) then last = turn[1] end
  end
  local queued = enqueue_up_to(last)
  if not queued then return false end
  for _, turn in ipairs(arrived) do
    local id, conversation = turn[1], turn[2]
    if queued[id] or find(id) then
      if not queued[id] then enqueue(conversation, padded(id)) end
      redis.call('ZADD', config.turns .. conversation, 0, padded(id) .. '+')
      own[id] = true
      if turn[3] then bring_forward(config.turns .. conversation, id) end
      if not seen[conversation] then table.insert(conversations, conversation) end
      seen[conversation] = true
    end
  end
end

local taken = {}
for _, conversation in ipairs(conversations) do
  local turns = front(config.turns .. conversation, own)
  local first = turns[1] and turns[1][1]
  if first and (own[first] or #arrived == 0) then
    -- While the first turn is not waiting, nobody else takes the conversation. Claiming it restarts its deadline.
    redis.call('ZREM', config.turns .. conversation, padded(first) .. '+')
    if not own[first] then redis.pcall('XCLAIM', config.stream, config.group, config.consumer, 0, first, 'JUSTID') end
    local keys = {}
    for i, part in ipairs({'state', 'reply', 'hold', 'waiting'}) do keys[i] = config[part] .. conversation end
    table.insert(taken, {conversation, redis.call('MGET', unpack(keys)), turns})
  elseif first then
    redis.call('SADD', config.ready, conversation)
  end
end
return taken
