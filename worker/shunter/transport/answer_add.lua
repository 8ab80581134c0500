-- Part of settle.lua and reply.lua: adding to an answer's stream. answer_assembly.py describes its entries.

-- Add the entries, each a list of names and values, and wake the readers. Only an update with `ttl` begins a stream,
-- so that an answer which has expired or was forgotten does not come back. Returns 1 if the stream exists, or else 0.
local function add_to_answer(update)
  if update.ttl then
    redis.call('DEL', update.key)
  elseif redis.call('TYPE', update.key).ok ~= 'stream' then
    return 0
  end
  for _, fields in ipairs(update.entries) do redis.call('XADD', update.key, '*', unpack(fields)) end
  if update.ttl then redis.call('EXPIRE', update.key, update.ttl) end
  redis.pcall('PUBLISH', update.key, '')
  return 1
end
