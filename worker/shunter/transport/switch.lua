#!lua
-- Make a bundle the current one, or roll back by one. Returns the version that is then current, if any.
-- ARGV[1] is JSON whose `action` is publish, offer, restore or rollback (see bundle_registry.py).
local history, manifests, first_seen, pinned_at, switched_at = unpack(KEYS)
local args = cjson.decode(ARGV[1])
local current = redis.call('LINDEX', history, 0)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function each_part(manifest, command, ...)
  for _, digest in pairs(cjson.decode(manifest).parts) do redis.call(command, args.part_prefix .. digest, ...) end
end

-- Return whether to ignore a starting worker's offer. It is ignored if its catalogue was last edited, or first
-- published, before the last publish or rollback; or if it was served before and not edited since it was replaced.
local function overruled()
  local pinned = tonumber(redis.call('GET', pinned_at))
  local seen = tonumber(redis.call('ZSCORE', first_seen, args.version))
  if pinned and math.min(args.edited, seen or now) <= pinned then return true end
  return seen and args.edited <= (tonumber(redis.call('GET', switched_at)) or 0)
end

local dropped
if args.action == 'rollback' then
  if current ~= args.version or redis.call('LLEN', history) < 2 then return current end
  dropped = redis.call('LPOP', history)
else
  if current and (args.action == 'restore' or (args.action == 'offer' and overruled())) then return current end
  for _, digest in pairs(cjson.decode(args.manifest).parts) do
    if redis.call('HEXISTS', args.part_prefix .. digest, 'chunks') == 0 then return false end
  end
  redis.call('HSET', manifests, args.version, args.manifest)
  redis.call('LREM', history, 0, args.version)
  if redis.call('LPUSH', history, args.version) > args.kept then dropped = redis.call('RPOP', history) end
  redis.call('ZADD', first_seen, 'NX', now, args.version)
  redis.call('ZREMRANGEBYRANK', first_seen, 0, -1001)
end
redis.call('SET', switched_at, string.format('%.6f', now))
if args.action ~= 'offer' then redis.call('SET', pinned_at, string.format('%.6f', now)) end

if dropped then
  each_part(redis.call('HGET', manifests, dropped), 'EXPIRE', args.grace)
  redis.call('HDEL', manifests, dropped)
end
for _, manifest in ipairs(redis.call('HVALS', manifests)) do each_part(manifest, 'PERSIST') end
return redis.call('LINDEX', history, 0)
