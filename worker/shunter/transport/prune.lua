-- Delete idle consumers of KEYS[1]. Deleting one drops its pending entries, so the check must be in the same step.
local group, max_idle = ARGV[1], tonumber(ARGV[2])

for _, flat in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], group)) do
  local consumer = {}
  for i = 1, #flat, 2 do consumer[flat[i]] = flat[i + 1] end
  if consumer.pending == 0 and consumer.idle > max_idle then
    redis.call('XGROUP', 'DELCONSUMER', KEYS[1], group, consumer.name)
  end
end
