#!lua flags=allow-oom
-- Lists the ids of the request stream's unread entries: the urgent ones, and the others by catalogue. Workers claim
-- entries from these lists ahead of their turn. They stay on the stream, so one that is missed is still read in turn.
-- KEYS: the stream. ARGV: the consumer group, the name of an action below, and the JSON of that action's arguments.
local stream, group, args = KEYS[1], ARGV[1], cjson.decode(ARGV[3])
local prefix = stream .. ':ahead:1:'
-- The last entry looked at, the urgent entries, and the catalogues that have a list, scored by their latest claim.
local cursor_key, urgent, catalogs = prefix .. 'cursor', prefix .. 'urgent', prefix .. 'catalogs'
local actions = {}

-- Redis serves nobody else meanwhile, so one call takes no more than about 10 ms.
local PAGE, MAX_ENTRIES, MAX_BYTES, MAX_CATALOGS = 100, 3000, 8e6, 1000
local MAX_NAME_BYTES, KEPT_SECONDS = 64, 3600

local function list_of(catalog) return prefix .. 'catalog:' .. catalog end

local function is_after(id, other)
  local time, sequence = id:match('(%d+)-(%d+)')
  local other_time, other_sequence = other:match('(%d+)-(%d+)')
  if time == other_time then return tonumber(sequence) > tonumber(other_sequence) end
  return tonumber(time) > tonumber(other_time)
end

local function last_read()
  if redis.call('EXISTS', stream) == 0 then return '0-0' end
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local info = {}
    for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
    if info.name == group then return info['last-delivered-id'] end
  end
  return '0-0'
end
local read = last_read()

local function append(list, ids)
  redis.call('RPUSH', list, unpack(ids))
  redis.call('EXPIRE', list, KEPT_SECONDS)
end

-- Add a page of entries to the lists, and return its size in bytes.
local function add_to_lists(page)
  local bytes, by_catalog = 0, {}
  for _, entry in ipairs(page) do
    local fields, catalog, is_urgent = entry[2], '', false
    for i = 1, #fields, 2 do
      bytes = bytes + #fields[i + 1]
      if fields[i] == 'catalog' then catalog = fields[i + 1] end
      if fields[i] == 'priority' then is_urgent = fields[i + 1]:lower() == 'high' end
    end
    if is_urgent then
      append(urgent, {entry[1]})
    elseif #catalog <= MAX_NAME_BYTES then
      by_catalog[catalog] = by_catalog[catalog] or {}
      table.insert(by_catalog[catalog], entry[1])
    end
  end
  for catalog, ids in pairs(by_catalog) do
    if redis.call('ZSCORE', catalogs, catalog) or redis.call('ZCARD', catalogs) < MAX_CATALOGS then
      redis.call('ZADD', catalogs, 'NX', 0, catalog)
      append(list_of(catalog), ids)
    end
  end
  return bytes
end

-- List the entries that are new since the last look. Returns 1 if the end of the stream was reached.
function actions.look()
  local cursor = redis.call('GET', cursor_key)
  if not (cursor and is_after(cursor, read)) then cursor = read end
  local entries, bytes, page = 0, 0, nil
  repeat
    page = redis.call('XRANGE', stream, '(' .. cursor, '+', 'COUNT', PAGE)
    bytes = bytes + add_to_lists(page)
    entries = entries + #page
    if #page > 0 then cursor = page[#page][1] end
  until #page < PAGE or entries >= MAX_ENTRIES or bytes >= MAX_BYTES
  if entries > 0 then
    redis.call('SET', cursor_key, cursor, 'EX', KEPT_SECONDS)
    redis.call('EXPIRE', catalogs, KEPT_SECONDS)
  end
  return #page < PAGE and 1 or 0
end

-- Remove the entries that have been read in turn from the front of a list.
local function drop_read(list)
  local last = redis.call('LINDEX', list, -1)
  if not (last and is_after(last, read)) then return redis.call('UNLINK', list) end
  while not is_after(redis.call('LINDEX', list, PAGE) or last, read) do redis.call('LTRIM', list, PAGE + 1, -1) end
  while not is_after(redis.call('LINDEX', list, 0), read) do redis.call('LPOP', list) end
end

-- Returns {catalogue, its unread entries} for each that has any. The one that has gone longest without a claim is first.
function actions.count()
  local counts = {}
  for _, catalog in ipairs(redis.call('ZRANGE', catalogs, 0, -1)) do
    drop_read(list_of(catalog))
    local count = redis.call('LLEN', list_of(catalog))
    if count > 0 then table.insert(counts, {catalog, count}) else redis.call('ZREM', catalogs, catalog) end
  end
  return counts
end

-- Claim a list's first entry for this consumer, unless a worker has it. Returns false if the list is empty.
local function claim_next(list, claimed)
  local id = redis.call('LPOP', list)
  if id and #redis.call('XPENDING', stream, group, id, id, 1) == 0 then
    -- FORCE makes the entry pending with this consumer, although the group has not read as far as it.
    claimed[#claimed + 1] = redis.call('XCLAIM', stream, group, args.consumer, 0, id, 'FORCE')[1]
  end
  return id
end

-- Return the catalogues that got less than half an even share of the entries that were last read in turn.
local function stuck_behind_others()
  local waiting, total, stuck = actions.count(), 0, {}
  for _, count in pairs(args.read_in_turn) do total = total + count end
  for _, one in ipairs(#waiting > 1 and waiting or {}) do
    if (args.read_in_turn[one[1]] or 0) * 2 * #waiting < total then table.insert(stuck, one[1]) end
  end
  return stuck
end

-- Claim the urgent entries. Then fill half the rest of the batch from the stuck catalogues, one entry from each in turn.
function actions.claim()
  local claimed = {}
  drop_read(urgent)
  while #claimed < args.most_urgent and claim_next(urgent, claimed) do end

  local wanted, stuck = #claimed + math.ceil((args.batch_size - #claimed) / 2), stuck_behind_others()
  local now = redis.call('TIME')
  while #claimed < wanted and #stuck > 0 do
    local catalog = table.remove(stuck, 1)
    if claim_next(list_of(catalog), claimed) then
      redis.call('ZADD', catalogs, now[1] + now[2] / 1e6, catalog)
      table.insert(stuck, catalog)
    end
  end
  return claimed
end

return actions[ARGV[2]]()
