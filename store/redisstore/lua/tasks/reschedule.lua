-- Writes what the sweeper found to the index. It leaves out each record whose due
-- time has changed meanwhile, as that record has too.
--
-- KEYS  the due times, the names and the bans
-- ARGV  for each record: its name, its old due time, its new one or '' if the index
--       is done with it, and '1' or '0' for whether it is kept, and whether it is banned

---@param set string
---@param name string
---@param belongs boolean
local function setMembership(set, name, belongs)
  if belongs then redis.call('ZADD', set, '0', name) else redis.call('ZREM', set, name) end
end

for i = 1, #ARGV, 5 do
  local name, oldDue, newDue = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if tonumber(redis.call('ZSCORE', KEYS[1], name)) == tonumber(oldDue) then
    -- The removal comes first, so that a Redis whose memory is full lets the rest through.
    redis.call('ZREM', KEYS[1], name)
    if newDue ~= '' then redis.call('ZADD', KEYS[1], newDue, name) end
    setMembership(KEYS[2], name, ARGV[i + 3] == '1')
    setMembership(KEYS[3], name, ARGV[i + 4] == '1')
  end
end
return 1
