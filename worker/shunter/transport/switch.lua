#!lua
-- Make a bundle the current one, roll back, drop an earlier one or remove a catalogue. Returns the current version.
-- ARGV[1] is JSON whose `action` is publish, offer, succeed, restore, rollback, drop or remove (see bundle_registry.py).
-- Its `name` is the catalogue's, and is empty for the unnamed one.
local history, manifests, first_seen, pinned_at, switched_at, names, removed, abandoned = unpack(KEYS)
local args = cjson.decode(ARGV[1])
local current = redis.call('LINDEX', history, 0)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function each_part(manifest, command, ...)
  for _, digest in pairs(cjson.decode(manifest).parts) do redis.call(command, args.part_prefix .. digest, ...) end
end

-- Let the parts of these manifests expire, unless a kept bundle of any catalogue has them too.
local function release_parts(dropped)
  local kept = {manifests}
  if #dropped > 0 then
    kept = {args.prefix .. ':bundle:manifests'}
    for _, name in ipairs(redis.call('SMEMBERS', names)) do
      table.insert(kept, args.prefix .. ':catalog:' .. name .. ':bundle:manifests')
    end
  end
  for _, manifest in ipairs(dropped) do each_part(manifest, 'EXPIRE', args.grace) end
  for _, key in ipairs(kept) do
    for _, manifest in ipairs(redis.call('HVALS', key)) do each_part(manifest, 'PERSIST') end
  end
end

-- Return whether to ignore a starting worker's offer. It is ignored if its catalogue was last edited, or first
-- published, before the last publish or rollback; or if it was served before and not edited since it was replaced.
local function overruled()
  local pinned = tonumber(redis.call('GET', pinned_at))
  local seen = tonumber(redis.call('ZSCORE', first_seen, args.version))
  if pinned and math.min(args.edited, seen or now) <= pinned then return true end
  return seen and args.edited <= (tonumber(redis.call('GET', switched_at)) or 0)
end

if args.action == 'remove' then
  local all = redis.call('HVALS', manifests)
  redis.call('DEL', history, manifests)
  redis.call('SREM', names, args.name)
  redis.call('SET', removed, '', 'EX', args.remembered)
  release_parts(all)
  return false
end
if args.action == 'drop' then
  local manifest = current ~= args.version and redis.call('HGET', manifests, args.version)
  if manifest then
    redis.call('LREM', history, 0, args.version)
    redis.call('HDEL', manifests, args.version)
    release_parts({manifest})
  end
  return current
end
if args.action == 'restore' and redis.call('EXISTS', removed) == 1 then return args.version end

local dropped
if args.action == 'rollback' then
  if current ~= args.version or redis.call('LLEN', history) < 2 then return current end
  dropped = redis.call('LPOP', history)
  redis.call('SET', abandoned, dropped)
else
  if args.action == 'succeed' and current ~= args.live then return current end
  if current and (args.action == 'restore' or (args.action == 'offer' and overruled())) then return current end
  for _, digest in pairs(cjson.decode(args.manifest).parts) do
    if redis.call('HEXISTS', args.part_prefix .. digest, 'chunks') == 0 then return false end
  end
  redis.call('HSET', manifests, args.version, args.manifest)
  redis.call('LREM', history, 0, args.version)
  if redis.call('LPUSH', history, args.version) > args.kept then dropped = redis.call('RPOP', history) end
  redis.call('ZADD', first_seen, 'NX', now, args.version)
  redis.call('ZREMRANGEBYRANK', first_seen, 0, -1001)
  if args.name ~= '' then redis.call('SADD', names, args.name) end
  redis.call('DEL', removed, abandoned)
end
redis.call('SET', switched_at, string.format('%.6f', now))
if args.action ~= 'offer' then redis.call('SET', pinned_at, string.format('%.6f', now)) end

local manifest = dropped and redis.call('HGET', manifests, dropped)
if dropped then redis.call('HDEL', manifests, dropped) end
release_parts({manifest})
return redis.call('LINDEX', history, 0)
