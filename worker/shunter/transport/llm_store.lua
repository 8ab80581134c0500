-- Cache the outcome of a call to the LLM, unless `forget` removed its request meanwhile. Then only the claim ends.
-- KEYS: the question, then the keys that would bar its answer. ARGV: the outcome, and how long to keep it in ms.
for at = 2, #KEYS do
  if redis.call('EXISTS', KEYS[at]) == 1 then return redis.call('DEL', KEYS[1]) end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
