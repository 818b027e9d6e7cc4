-- Puts items into their queues, which tasks/queue.lua describes. Those that go to one
-- queue in a row are written together.

local itemHeads = ARGV[6]
if itemHeads ~= '' then
  --- The arguments of HSET and of ZADD, for the queue whose keys start at queueKey.
  ---@type integer, string[], string[], integer
  local queueKey, texts, members, size = 0, {}, {}, 0
  local function flush()
    if size == 0 then return end
    call('HSET', KEYS[queueKey + 1], unpack(texts, 1, size))
    call('ZADD', KEYS[queueKey], unpack(members, 1, size))
    size = 0
  end

  --- When an item is due, by its wait. Lua is slow to turn a number into text.
  ---@type table<integer, string>
  local scores = {}
  for i = 1, #itemHeads / ITEM_HEAD_SIZE do
    local decision, queue, wait = unpackFrom('<I4I2I6', itemHeads, (i - 1) * ITEM_HEAD_SIZE + 1)
    if #keeping + queue ~= queueKey then
      flush()
      queueKey = #keeping + queue
    end
    if not wasRefused[decision] then
      local id, text = ARGV[5 + 2 * i], ARGV[6 + 2 * i]
      scores[wait] = scores[wait] or string.format('%d', now + wait)
      texts[size + 1], texts[size + 2] = id, text
      members[size + 1], members[size + 2] = scores[wait], id
      size = size + 2
    end
  end
  flush()
end

return reply
