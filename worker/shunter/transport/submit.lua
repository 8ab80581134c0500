#!lua
-- Add requests to the stream KEYS[1], unless its length is above ARGV[1] (no limit if empty). Returns the length found.
-- ARGV[2] is a JSON list of {fields, notice}, where notice is the key that says that a request with this id failed.
local backlog = redis.call('XLEN', KEYS[1])
if ARGV[1] ~= '' and backlog > tonumber(ARGV[1]) then return {0, backlog} end

for _, request in ipairs(cjson.decode(ARGV[2])) do
  redis.call('XADD', KEYS[1], '*', unpack(request.fields))
  redis.call('DEL', request.notice)
end
return {1, backlog}
