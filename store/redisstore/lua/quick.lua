-- The quick path admits the usual request without decoding its records into
-- tables, at less than half the cost. It writes what the full path would, and
-- leaves to that whatever is unusual: a limit without room, a wide slot, an event,
-- a penalty, a hold, a new billing day, or a record that does not start with the
-- counters of the terms, in their order.

--- The functions of quick_others.lua, once a record needs them.
---@type OthersPath?
local othersPath

--- Returns the record with the cost added, when it expired before, when it does now,
--- and any excess that addCostToOthers found. Returns nothing if that takes the full path.
---@param data string|false
---@param terms Terms
---@param cost integer
---@return string?, integer?, integer?, integer?
local function addCostQuickly(data, terms, cost)
  if data and byte(data) ~= VERSION then return end
  -- Lua reads a local faster than a variable from outside the function.
  local now, pieces, newUsages, newEnds = now, pieces, newUsages, newEnds
  local at, size = 2, data and #data or 0
  local pieceCount, oldExpiry, newExpiry = 1, 0, 0
  local isUsual = true
  for i = 1, #terms do
    local limit = terms[i]
    local id, window, period = limit.id, limit.window, limit.period
    local expires, used, mark, tail = 0, 0, 0, ''
    local closedSlot = nil
    if size > 1 then
      if at > size then return end
      local storedID
      storedID, expires, used, mark, tail, at = unpackFrom('<I4I6I7I6I2c0', data, at)
      if storedID ~= id then return end
      if expires > oldExpiry then oldExpiry = expires end
      if expires <= now then expires, used, mark, tail = 0, 0, 0, '' end
    end

    if window == SLIDING then
      local tick, length = limit.tick, #tail
      local newestTick = (expires + -expires % tick) / tick
      if length > 0 then
        -- Drop the slots that have expired.
        local from = 1
        repeat
          local tickLow, tickHigh, amountLow, amountHigh = byte(tail, from, from + 3)
          local slotTick = newestTick - (newestTick - tickLow - tickHigh * 256) % TICK_WRAP
          if slotTick * tick > now then break end
          if amountHigh == 255 then return end
          used = used - amountLow - amountHigh * 256
          from = from + NARROW_SLOT_SIZE
        until from > length
        if from > 1 then tail = from > length and '' or sub(tail, from) end
      end
      if used < 0 then return end
      local ends = now + period
      if ends > expires then
        if mark > 0 and ends > expires + -expires % limit.width then
          if mark >= WIDE_AMOUNT then return end
          closedSlot = pack('<I2I2', newestTick % TICK_WRAP, mark)
          mark = 0
        end
        expires = ends
      end
      used = used + cost
      mark = mark + cost
    elseif window == BUCKET then
      if now > mark then
        used = max(used - (now - mark) * limit.count, 0)
        mark = now
      end
      used = used + cost * period
      expires = mark + min(ceil(used / limit.count), MAX_WAIT)
      tail = ''
    else
      if used == 0 then
        expires = window == FIXED and now + period or limit.ends
        mark = now
      elseif window == CALENDAR and expires ~= limit.ends then
        return
      end
      used = used + cost
    end

    local usage = window == BUCKET and ceil(used / period) or used
    if usage > limit.quickCapacity then isUsual = false end
    newUsages[i], newEnds[i] = usage, expires
    if expires > newExpiry then newExpiry = expires end
    pieceCount = pieceCount + 1
    pieces[pieceCount] = pack('<I4I6I7I6I2', id, expires, used, mark, closedSlot and #tail + NARROW_SLOT_SIZE or #tail)
    if tail ~= '' then
      pieceCount = pieceCount + 1
      pieces[pieceCount] = tail
    end
    if closedSlot then
      pieceCount = pieceCount + 1
      pieces[pieceCount] = closedSlot
    end
  end
  if isUsual and at > size then return concat(pieces, '', 1, pieceCount), oldExpiry, newExpiry end

  othersPath = othersPath or loadOthersPath()
  local others, lastExpiry, excess = othersPath.addCostToOthers(data or '', at, terms, cost)
  if not others then return end
  pieces[pieceCount + 1] = others
  return concat(pieces, '', 1, pieceCount + 1), max(oldExpiry, lastExpiry), max(newExpiry, lastExpiry), excess
end
