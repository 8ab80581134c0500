#!lua
-- Add notes to the sample of unsure requests, which is the stream KEYS[1], and drop the oldest.
-- ARGV: the most notes to keep, the seconds that they are kept, the lowest id to keep, and then the notes.
local stream, size, ttl, lowest_id = KEYS[1], unpack(ARGV, 1, 3)

for i = 4, #ARGV do redis.call('XADD', stream, 'MAXLEN', size, '*', 'note', ARGV[i]) end
redis.call('XTRIM', stream, 'MINID', lowest_id)
redis.call('EXPIRE', stream, ttl)
