#!lua flags=no-writes
-- Read keys that a sharded service would keep apart, without declaring them, as Shunter's other scripts do.
-- ARGV: the keys.
for _, key in ipairs(ARGV) do redis.call('EXISTS', key) end
