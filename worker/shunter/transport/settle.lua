#!lua
-- Run settlements: deliver a decision, store a plan or make a dead letter, and delete the stream entry that caused it.
-- ARGV[1] is the JSON of keys and settings, and ARGV[2] a JSON list of `Settlement` (see settlement.py).
-- Returns {status, error, queue} for each.
-- Lua does not roll back, so all that can fail is checked before a settlement's first write. The first line makes
-- Redis refuse the whole script when it is full or a replica.
local config, settlements = cjson.decode(ARGV[1]), cjson.decode(ARGV[2])

-- A message's own fields with these names are not copied to its dead letter.
local DEAD_LETTER_FIELDS = {v = true, cause = true, error = true, source = true, entry = true}
-- Lua unpacks at most 8,000 values.
local MAX_COPIED = 200

--include answer_add
--include outbox_add
--include overtake
--include turn_ids

-- Replace each JSON null in a table, since cjson decodes it to a value that counts as true.
local function replace_nulls(object, replacement)
  for name, value in pairs(object or {}) do
    if value == cjson.null then object[name] = replacement end
  end
end

-- Set a key that clients may be waiting for, and wake them through the channel of the same name.
local function set_and_announce(key, value, seconds)
  redis.call('SET', key, value, 'EX', seconds)
  redis.pcall('PUBLISH', key, '')
end

local function normalise(job)
  replace_nulls(job)
  replace_nulls(job.plan)
  replace_nulls(job.dead)
  replace_nulls(job.turn)
  replace_nulls(job.answer)
  replace_nulls(job.wait_end)
  for _, push in ipairs(job.pushes) do
    replace_nulls(push)
    replace_nulls(push.command, job.decision)
  end
end

local function queue_refusal(push)
  if push.refusal then return {'undeliverable', push.refusal, push.queue} end
  if not push.outbox then
    local known, allowed = pcall(redis.acl_check_cmd, unpack(push.command))
    if not known then return {'undeliverable', 'Redis does not accept this ' .. push.command[1], push.queue} end
    if not allowed then return {'undeliverable', 'the Redis user may not write to ' .. push.key, push.queue} end
  end
  local found = redis.call('TYPE', push.key).ok
  if found ~= 'none' and found ~= push.type then
    return {'undeliverable', push.key .. ' is a ' .. found .. ', not a ' .. push.type, push.queue}
  end
  local cap = push.length_command and config.max_queue_depth or 0
  if cap > 0 and redis.call(push.length_command, push.key) >= cap then
    return {'queue_full', push.queue .. ' holds ' .. cap .. ' messages or more', push.queue}
  end
end

local function plan_refusal(plan)
  if plan.previous then
    if redis.sha1hex(redis.call('GET', plan.key) or '') ~= plan.previous then return {'stale', ''} end
  elseif redis.call('ZSCORE', config.due_plans, plan.id) then
    return {'id_conflict', 'a plan with this id is still running'}
  end
end

-- Deliver the pushes, or return why one is refused.
local function deliver(pushes)
  for _, push in ipairs(pushes) do
    local refusal = queue_refusal(push)
    if refusal then return refusal end
  end
  for _, push in ipairs(pushes) do
    if push.outbox then
      add_to_outbox(config.outbox, push)
    elseif push.urgent_first then
      push_by_priority(push, config.positions)
    else
      -- Only the command of another package's delivery can still fail here. It must not stop the rest of the batch.
      local reply = redis.pcall(unpack(push.command))
      if type(reply) == 'table' and reply.err then return {'undeliverable', reply.err, push.queue} end
    end
  end
end

local function store_plan(plan)
  for digest, content in pairs(plan.contents) do redis.call('HSET', plan.artifacts_key, digest, content) end
  if plan.due then
    redis.call('SET', plan.key, plan.run)
    redis.call('ZADD', config.due_plans, plan.due, plan.id)
    redis.call('PERSIST', plan.artifacts_key)
  elseif #plan.announcement == 0 then
    -- The plan ended earlier, and this is a result that came late.
    redis.call('SET', plan.key, plan.run, 'KEEPTTL')
    redis.call('EXPIRE', plan.artifacts_key, config.plan_ttl, 'NX')
  else
    redis.call('EXPIRE', plan.artifacts_key, config.plan_ttl)
    set_and_announce(plan.key, plan.run, config.plan_ttl)
    redis.call('ZREM', config.due_plans, plan.id)
    redis.call('XADD', config.ended_plans, 'MAXLEN', '~', config.max_ended, '*', unpack(plan.announcement))
  end
end

local function add_dead_letter(job, fields)
  local dead = job.dead
  local letter = {'v', 1, 'cause', dead.cause, 'error', dead.error, 'source', dead.source, 'entry', job.entry or ''}
  for i = 1, math.min(#fields, MAX_COPIED), 2 do
    if not DEAD_LETTER_FIELDS[fields[i]] then
      table.insert(letter, fields[i])
      table.insert(letter, fields[i + 1])
    end
  end
  redis.call('XADD', config.dead, '*', unpack(letter))
  if dead.notice then set_and_announce(dead.notice, dead.cause .. ': ' .. dead.error, config.decision_ttl) end
end

local function stored_hash(key)
  return redis.sha1hex(redis.call('MGET', key)[1] or '')
end

-- Refuse a turn that is not the first in its queue, or that was decided on an older state. It then waits to be decided
-- again. take_turns.lua describes the queues.
local function turn_refusal(job)
  local conversation, member = job.turn.conversation, job.entry and padded(job.entry)
  local first = member and redis.call('ZRANGE', config.turns .. conversation, 0, 0)[1]
  local is_current = stored_hash(config.state .. conversation) == job.turn.previous
  if job.wait_end and redis.call('EXISTS', job.wait_end.key) == 0 then is_current = false end
  if (first or member) == member and is_current then return end
  if first then
    redis.call('ZADD', config.turns .. conversation, 0, member, 0, member .. '+')
    redis.call('SADD', config.ready, conversation)
  end
  return {'stale', ''}
end

local function store_turn(turn)
  local reply = config.reply .. turn.conversation
  redis.call('SET', config.state .. turn.conversation, turn.state, 'EX', config.conversation_ttl)
  redis.call('EXPIRE', config.sessions .. turn.conversation, config.conversation_ttl)
  if turn.reply and stored_hash(reply) == turn.reply then redis.call('DEL', reply) end
end

local function start_wait(wait)
  redis.call('SET', wait.key, wait.request)
  redis.call('ZADD', config.due_questions, wait.due, wait.key)
end

local function end_wait(wait)
  redis.call('DEL', wait.key)
  redis.call('ZREM', config.due_questions, wait.key)
  if wait.outcome then redis.call('SET', wait.outcome, wait.decision, 'XX', 'KEEPTTL') end
end

-- Take a finished entry off its conversation's queue, and list the conversation as ready if its next turn is waiting.
local function dequeue_turn(entry)
  local conversation, member = conversation_of(entry), padded(entry[1])
  if not conversation or redis.call('ZREM', config.turns .. conversation, member, member .. '+') == 0 then return end
  local second = redis.call('ZRANGE', config.turns .. conversation, 1, 1)[1]
  if second and second:sub(-1) == '+' then
    redis.call('SADD', config.ready, conversation)
  else
    redis.call('SREM', config.ready, conversation)
  end
end

local function finish(job, entry, status)
  if entry and (job.turn or job.dead) then dequeue_turn(entry) end
  if job.entry then
    redis.call('XACK', job.stream, config.group, job.entry)
    redis.call('XDEL', job.stream, job.entry)
  end
  return {status, ''}
end

local function settle(job)
  local entry = job.entry and redis.call('XRANGE', job.stream, job.entry, job.entry)[1]
  if job.entry and not entry then return {'gone', ''} end
  local claimed = job.claim and redis.call('GET', job.claim)
  if claimed and claimed == job.digest then return finish(job, entry, 'duplicate') end
  if claimed then return {'id_conflict', 'this id was used for a request with other content'} end
  local refusal = (job.turn and turn_refusal(job)) or (job.plan and plan_refusal(job.plan)) or deliver(job.pushes)
  if refusal then return refusal end

  if job.turn then store_turn(job.turn) end
  if job.wait_end then end_wait(job.wait_end) end
  if job.wait_start then start_wait(job.wait_start) end
  if job.plan then store_plan(job.plan) end
  if job.dead then add_dead_letter(job, #job.dead.fields > 0 and job.dead.fields or entry[2]) end
  if job.correction then redis.pcall('XADD', job.correction.stream, '*', 'note', job.correction.note) end
  if job.answer then add_to_answer(job.answer) end
  if job.claim then set_and_announce(job.claim, job.digest, config.id_ttl) end
  if job.outcome then redis.call('SET', job.outcome, job.kept, 'EX', config.decision_ttl) end
  for _, record in ipairs(job.history) do redis.pcall('XADD', config.history, '*', 'record', record) end
  return finish(job, entry, 'ok')
end

local receipts = {}
for i, job in ipairs(settlements) do
  normalise(job)
  receipts[i] = settle(job)
end
return receipts
