#!lua flags=allow-oom
-- Look through the unread part of the request stream for entries with `priority: high`, and claim the oldest of them.
-- They stay on the stream, so one that is missed here is still read in its turn.
-- KEYS: the stream, the id of the last entry looked at, the list of urgent entries found and not yet claimed.
-- ARGV: the consumer group, this consumer, the most entries to claim.
-- Returns {1 if the end of the stream was reached, the claimed entries}.
local stream, cursor_key, found = KEYS[1], KEYS[2], KEYS[3]
local group, consumer, wanted = ARGV[1], ARGV[2], tonumber(ARGV[3])
-- Redis serves nobody else meanwhile, so one call looks at no more than about 10 ms' worth of entries.
local PAGE, MAX_ENTRIES, MAX_BYTES = 100, 3000, 8e6
local KEPT_SECONDS = 3600

local function is_after(id, other)
  local time, sequence = id:match('(%d+)-(%d+)')
  local other_time, other_sequence = other:match('(%d+)-(%d+)')
  if time == other_time then return tonumber(sequence) > tonumber(other_sequence) end
  return tonumber(time) > tonumber(other_time)
end

local function last_read()
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local info = {}
    for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
    if info.name == group then return info['last-delivered-id'] end
  end
  return '0-0'
end

-- Add the urgent entries after `cursor` to the list. Return whether the end of the stream was reached.
local function look_after(cursor)
  local entries, bytes, page = 0, 0, nil
  repeat
    page = redis.call('XRANGE', stream, '(' .. cursor, '+', 'COUNT', PAGE)
    for _, entry in ipairs(page) do
      local fields = entry[2]
      for i = 1, #fields, 2 do
        bytes = bytes + #fields[i + 1]
        if fields[i] == 'priority' and fields[i + 1]:lower() == 'high' then redis.call('RPUSH', found, entry[1]) end
      end
      cursor = entry[1]
    end
    entries = entries + #page
  until #page < PAGE or entries >= MAX_ENTRIES or bytes >= MAX_BYTES
  if entries > 0 then
    redis.call('SET', cursor_key, cursor, 'EX', KEPT_SECONDS)
    redis.call('EXPIRE', found, KEPT_SECONDS)
  end
  return #page < PAGE
end

local read, cursor = last_read(), redis.call('GET', cursor_key)
local reached_end = look_after(cursor and is_after(cursor, read) and cursor or read)
local claimed = {}
while #claimed < wanted do
  local id = redis.call('LPOP', found)
  if not id then break end
  -- FORCE makes the entry pending with this consumer, although the group has not read as far as it.
  if is_after(id, read) then claimed[#claimed + 1] = redis.call('XCLAIM', stream, group, consumer, 0, id, 'FORCE')[1] end
end
return {reached_end and 1 or 0, claimed}
