-- The quick path admits the usual request without decoding its records into
-- tables, at less than half the cost. It writes what decide would. Whatever is
-- unusual it leaves to decide: a hold, a limit without room, a wide slot, or a
-- record with other entries than those of the terms, in their order.

--- Returns the record with the cost added, and when it expired before and does
--- now; or nothing.
---@param data string|false
---@param terms Terms
---@param cost integer
---@return string?, integer?, integer?
local function charged(data, terms, cost)
  if data and byte(data) ~= 1 then return end
  local now, pieces, at, size, count, expired, expiring = now, pieces, 2, data and #data or 0, 1, 0, 0
  for i = 1, #terms do
    local limit = terms[i]
    local id, window, period, capacity = limit.id, limit.window, limit.period, limit.capacity
    local found, expires, used, mark, tail, pushed = id, 0, 0, 0, '', nil
    if size > 0 then
      if at > size then return end
      found, expires, used, mark, tail, at = unpackFrom('<I4I6I7I6I2c0', data, at)
      if found ~= id then return end
      if expires > expired then expired = expires end
      if expires <= now then expires, used, mark, tail = 0, 0, 0, '' end
    end
    if window == SLIDING then
      local tick, width, length = limit.tick, limit.width, #tail
      local newest = (expires + -expires % tick) / tick
      if length > 0 then
        local from = 1
        repeat
          local a, b, low, high = byte(tail, from, from + 3)
          if (newest - (newest - a - b * 256) % 65536) * tick > now then break end
          if high == 255 then return end
          used, from = used - low - high * 256, from + 4
        until from > length
        if from > 1 then tail = from > length and '' or sub(tail, from) end
      end
      if used + cost > capacity or used < 0 then return end
      local ends = now + period
      if ends > expires then
        if mark > 0 and ends > expires + -expires % width then
          if mark >= WIDE_AMOUNT then return end
          pushed, mark = pack('<I2I2', newest % 65536, mark), 0
        end
        expires = ends
      end
      used, mark = used + cost, mark + cost
    elseif window == BUCKET then
      if now > mark then used, mark = max(used - (now - mark) * limit.count, 0), now end
      used, tail = used + cost * period, ''
      if used > capacity * period then return end
      expires = mark + min(ceil(used / limit.count), MAX_WAIT)
    else
      if used + cost > capacity then return end
      if used == 0 then expires, mark = window == FIXED and now + period or limit.ends, now end
      used = used + cost
    end
    if expires > expiring then expiring = expires end
    count = count + 1
    pieces[count] = pack(ENTRY, id, expires, used, mark, pushed and #tail + 4 or #tail)
    if tail ~= '' then
      count = count + 1
      pieces[count] = tail
    end
    if pushed then
      count = count + 1
      pieces[count] = pushed
    end
  end
  if at > size then return concat(pieces, '', 1, count), expired, expiring end
end
