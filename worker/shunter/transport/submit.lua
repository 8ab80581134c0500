#!lua
-- Add requests to a stream, unless it or the stream of dead letters is too long. Returns {1 if added, both lengths}.
-- KEYS: the two streams. ARGV: the most entries that each may have (no limit if empty), then a JSON list of
-- {fields, notice}, where notice is the key that says that a request with this id failed.
local backlog, dead = redis.call('XLEN', KEYS[1]), redis.call('XLEN', KEYS[2])
if backlog > (tonumber(ARGV[1]) or backlog) or dead > (tonumber(ARGV[2]) or dead) then return {0, backlog, dead} end

for _, request in ipairs(cjson.decode(ARGV[3])) do
  redis.call('XADD', KEYS[1], '*', unpack(request.fields))
  redis.call('DEL', request.notice)
end
return {1, backlog, dead}
