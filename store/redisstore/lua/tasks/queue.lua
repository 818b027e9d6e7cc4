-- One queue of a store.Board. Its items are put by ../items.lua.
--
-- KEYS     a sorted set of the items' IDs, by when they are due; and two hashes by ID,
--          with each item's text, and with how often it was taken
-- ARGV[1]  the operation, and ARGV[2] the time or '' for Redis's; each operation says what follows

local due, texts, attempts, operation = KEYS[1], KEYS[2], KEYS[3], ARGV[1]

-- The IDs.
if operation == 'delete' then
  redis.call('ZREM', due, unpack(ARGV, 3))
  redis.call('HDEL', texts, unpack(ARGV, 3))
  redis.call('HDEL', attempts, unpack(ARGV, 3))
  return {}
end

---@type integer
local now = tonumber(ARGV[2])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A Redis whose memory is full lets a script through whose first write takes none.
-- An item that could not be moved or taken would keep plangate from freeing any.
redis.call('ZREM', due, '')

-- The ID and text of each new event.
if operation == 'add' then
  for i = 3, #ARGV, 2 do
    local id = ARGV[i]
    local isNew = not redis.call('ZSCORE', due, id)
    if isNew and redis.call('ZCARD', due) >= MAX_BACKLOG then
      redis.call('HINCRBY', texts, DROPPED_FIELD, 1)
    elseif isNew then
      redis.call('HSET', texts, id, ARGV[i + 1])
      redis.call('ZADD', due, now, id)
    end
  end
  return {}
end

-- The operation is "take", with the most items and their lease. Returns the ID, text and attempts of each.
---@type string[]
local taken = {}
for _, id in ipairs(redis.call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[3])) do
  redis.call('ZADD', due, now + ARGV[4], id)
  taken[#taken + 1] = id
  taken[#taken + 1] = redis.call('HGET', texts, id) or ''
  taken[#taken + 1] = tostring(redis.call('HINCRBY', attempts, id, 1))
end
return taken
