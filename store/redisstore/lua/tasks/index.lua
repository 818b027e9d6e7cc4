-- Lists records in the index of a cluster. It is the twin of addToIndex in write.lua.
--
-- KEYS  the due times, the names and the bans
-- ARGV  for each record: its name, its due time, and '1' or '0' for whether it is
--       kept, and whether it is banned

-- The records are written already, so a Redis whose memory is full must list them
-- too. It lets a script through whose first write takes no memory.
redis.call('ZREM', KEYS[1], '')
for i = 1, #ARGV, 4 do
  redis.call('ZADD', KEYS[1], ARGV[i + 1], ARGV[i])
  if ARGV[i + 2] == '1' then redis.call('ZADD', KEYS[2], '0', ARGV[i]) end
  if ARGV[i + 3] == '1' then redis.call('ZADD', KEYS[3], '0', ARGV[i]) end
end
return 1
