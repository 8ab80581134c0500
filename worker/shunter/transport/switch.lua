#!lua
-- Make a bundle the current one, or go back one. Returns the version that is then current, if any.
local history, manifests, first_seen, pinned_at, switched_at = unpack(KEYS)
local order = cjson.decode(ARGV[1])
local current = redis.call('LINDEX', history, 0)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function each_part(manifest, command, ...)
  for _, digest in pairs(cjson.decode(manifest).parts) do redis.call(command, order.part_prefix .. digest, ...) end
end

-- A worker's catalogue is no news if it was last edited, or was first published, before a person last chose a bundle.
-- Nor is one that has been served before and not edited since another took its place.
local function overruled()
  local pinned = tonumber(redis.call('GET', pinned_at))
  local seen = tonumber(redis.call('ZSCORE', first_seen, order.version))
  if pinned and math.min(order.edited, seen or now) <= pinned then return true end
  return seen and order.edited <= (tonumber(redis.call('GET', switched_at)) or 0)
end

local dropped
if order.action == 'rollback' then
  if current ~= order.version or redis.call('LLEN', history) < 2 then return current end
  dropped = redis.call('LPOP', history)
else
  if current and (order.action == 'restore' or (order.action == 'offer' and overruled())) then return current end
  for _, digest in pairs(cjson.decode(order.manifest).parts) do
    if redis.call('HEXISTS', order.part_prefix .. digest, 'chunks') == 0 then return false end
  end
  redis.call('HSET', manifests, order.version, order.manifest)
  redis.call('LREM', history, 0, order.version)
  if redis.call('LPUSH', history, order.version) > order.kept then dropped = redis.call('RPOP', history) end
  redis.call('ZADD', first_seen, 'NX', now, order.version)
  redis.call('ZREMRANGEBYRANK', first_seen, 0, -1001)
end
redis.call('SET', switched_at, string.format('%.6f', now))
if order.action ~= 'offer' then redis.call('SET', pinned_at, string.format('%.6f', now)) end

if dropped then
  each_part(redis.call('HGET', manifests, dropped), 'EXPIRE', order.grace)
  redis.call('HDEL', manifests, dropped)
end
for _, manifest in ipairs(redis.call('HVALS', manifests)) do each_part(manifest, 'PERSIST') end
return redis.call('LINDEX', history, 0)
