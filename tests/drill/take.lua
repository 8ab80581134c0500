#!lua
-- Play every agent: empty the queues in KEYS, count each message, and answer the steps that await a report.
-- Every step of a plan gets a count, so that one which never comes stays at 0.
-- Taking and counting are one step, so no crash of Redis can come between them. Returns the delivery ids.
local taken = {}
for _, queue in ipairs(KEYS) do
  local messages = redis.call('TYPE', queue).ok == 'list' and redis.call('RPOP', queue, 200) or {}
  for _, message in ipairs(messages) do
    local decision = cjson.decode(message)
    redis.call('HINCRBY', 'drill:deliveries', decision.delivery_id, 1)
    redis.call('HSET', 'drill:decided', decision.id, decision.catalog)
    for _, step in ipairs(decision.plan ~= cjson.null and decision.plan.steps or {}) do
      redis.call('HINCRBY', 'drill:deliveries', decision.id .. '#' .. step.id .. '.1', 0)
    end
    if decision.step ~= cjson.null and decision.step.reports then
      redis.call('XADD', 'shunter:results', '*', 'delivery_id', decision.delivery_id, 'status', 'done')
    end
    table.insert(taken, decision.delivery_id)
  end
end
return taken
