#!lua
-- The one script that ends an entry. ARGV[1] holds keys and settings, and ARGV[2] the settlements (see outbox.py).
-- Lua does not roll back, so all that can fail is checked before a settlement's first write. The first line makes
-- Redis refuse the whole script when it is full or a replica.
local own, settlements = cjson.decode(ARGV[1]), cjson.decode(ARGV[2])
local watched = redis.pcall('PUBSUB', 'NUMSUB', own.channel)[2] or 0

local FORMS = {list = {push = 'LPUSH', depth = 'LLEN'}, stream = {push = 'XADD', depth = 'XLEN'}}
local DEAD_FIELDS = {v = true, cause = true, error = true, source = true, entry = true}
-- Lua unpacks at most 8,000 values.
local MAX_COPIED = 200

local function undeliverable(job)
  for _, push in ipairs(job.pushes or {}) do
    local form = FORMS[push.form]
    if not redis.acl_check_cmd(form.push, push.queue, '*', 'decision', '') then
      return {'undeliverable', 'the Redis user may not write to ' .. push.queue, push.queue}
    end
    local found = redis.call('TYPE', push.queue).ok
    if found ~= 'none' and found ~= push.form then
      return {'undeliverable', push.queue .. ' is a ' .. found .. ', not a ' .. push.form, push.queue}
    end
    local cap = push.max_length and 0 or own.max_queue_depth
    if cap > 0 and redis.call(form.depth, push.queue) >= cap then
      return {'queue_full', push.queue .. ' holds ' .. cap .. ' messages or more', push.queue}
    end
  end
end

local function plan_obstacle(plan)
  if plan.previous then
    if redis.sha1hex(redis.call('GET', plan.key) or '') ~= plan.previous then return {'stale', ''} end
  elseif redis.call('ZSCORE', own.due_plans, plan.id) then
    return {'id_conflict', 'a plan with this id is still running'}
  end
end

local function deliver(push, decision)
  local payload = push.payload or decision
  if push.form == 'list' then
    redis.call('LPUSH', push.queue, payload)
  elseif push.max_length then
    redis.call('XADD', push.queue, 'MAXLEN', push.max_length, '*', 'decision', payload)
  else
    redis.call('XADD', push.queue, '*', 'decision', payload)
  end
end

local function store_plan(plan)
  if plan.due then
    redis.call('SET', plan.key, plan.run)
    redis.call('ZADD', own.due_plans, plan.due, plan.id)
  else
    redis.call('SET', plan.key, plan.run, 'EX', own.plan_ttl)
    redis.call('ZREM', own.due_plans, plan.id)
    redis.call('XADD', own.ended_plans, 'MAXLEN', '~', own.max_ended, '*', unpack(plan.announcement))
  end
end

local function bury(job, fields)
  local dead = job.dead
  local letter = {'v', 1, 'cause', dead.cause, 'error', dead.error, 'source', dead.source, 'entry', job.entry or ''}
  for i = 1, math.min(#fields, MAX_COPIED), 2 do
    if not DEAD_FIELDS[fields[i]] then
      table.insert(letter, fields[i])
      table.insert(letter, fields[i + 1])
    end
  end
  redis.call('XADD', own.dead, 'MAXLEN', '~', own.max_dead, '*', unpack(letter))
  if dead.notice then redis.call('SET', dead.notice, dead.cause .. ': ' .. dead.error, 'EX', own.decision_ttl) end
end

local function finish(job, status)
  if job.entry then
    redis.call('XACK', job.stream, own.group, job.entry)
    redis.call('XDEL', job.stream, job.entry)
  end
  return {status, ''}
end

local function settle(job)
  local fields = job.fields
  if job.entry then
    local entry = redis.call('XRANGE', job.stream, job.entry, job.entry)[1]
    if not entry then return {'gone', ''} end
    fields = entry[2]
  end
  local claimed = job.claim and redis.call('GET', job.claim)
  if claimed and claimed == job.digest then return finish(job, 'duplicate') end
  if claimed then return {'id_conflict', 'this id was used for a request with other content'} end
  local obstacle = (job.plan and plan_obstacle(job.plan)) or undeliverable(job)
  if obstacle then return obstacle end

  for _, push in ipairs(job.pushes or {}) do deliver(push, job.decision) end
  if job.plan then store_plan(job.plan) end
  if job.dead then bury(job, fields) end
  if job.claim then redis.call('SET', job.claim, job.digest, 'EX', own.id_ttl) end
  if job.outcome then redis.call('SET', job.outcome, job.decision, 'EX', own.decision_ttl) end
  if job.decision and watched > 0 then redis.pcall('PUBLISH', own.channel, job.decision) end
  return finish(job, 'ok')
end

local receipts = {}
for i, job in ipairs(settlements) do receipts[i] = settle(job) end
return receipts
