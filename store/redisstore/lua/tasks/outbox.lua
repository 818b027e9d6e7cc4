-- The outbox of one namespace.
--
-- KEYS[1]  a sorted set of the events' IDs, by when they are due
-- KEYS[2]  a hash with each event under its ID, its attempts under "#" and its ID,
--          and the count of dropped events under "dropped"
-- ARGV[1]  the operation, and ARGV[2] the time; each operation says what follows

local queue, events, operation, now = KEYS[1], KEYS[2], ARGV[1], ARGV[2]

-- A Redis whose memory is full lets a script through whose first write takes none.
-- An event that could not be moved would keep the sweeper from freeing any.
redis.call('ZREM', queue, '')

-- The most events that may wait, then the ID and data of each new one.
if operation == 'add' then
  for i = 4, #ARGV, 2 do
    local id = ARGV[i]
    local isNew = not redis.call('ZSCORE', queue, id)
    if isNew and redis.call('ZCARD', queue) >= tonumber(ARGV[3]) then
      redis.call('HINCRBY', events, 'dropped', 1)
    elseif isNew then
      redis.call('HSET', events, id, ARGV[i + 1])
      redis.call('ZADD', queue, now, id)
    end
  end
  return {}
end

-- The most events to take, and the end of their lease. Returns the data and attempts of each.
if operation == 'take' then
  ---@type string[]
  local taken = {}
  for _, id in ipairs(redis.call('ZRANGE', queue, '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[3])) do
    redis.call('ZADD', queue, ARGV[4], id)
    taken[#taken + 1] = redis.call('HGET', events, id) or ''
    taken[#taken + 1] = tostring(redis.call('HINCRBY', events, '#' .. id, 1))
  end
  return taken
end

-- The operation is "delete", with an ID.
redis.call('ZREM', queue, ARGV[3])
redis.call('HDEL', events, ARGV[3], '#' .. ARGV[3])
return {}
