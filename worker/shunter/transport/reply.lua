#!lua flags=allow-oom
-- Add one entry to the answer KEYS[1], or delete the answer if it has grown past ARGV[1] bytes. The rest of ARGV holds
-- the entry's names and values. It runs when Redis is full too, because an agent that finishes a message makes room.
--include answer_add
local size = redis.pcall('MEMORY', 'USAGE', KEYS[1])
if type(size) == 'number' and size > tonumber(ARGV[1]) then redis.call('DEL', KEYS[1]) end
return add_to_answer({key = KEYS[1], entries = {{unpack(ARGV, 2)}}})
