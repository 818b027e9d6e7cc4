local ANY_TIME = 2 ^ 48 - 1
local SLOTS_PER_PERIOD, MAX_USED, MAX_DEBT = 60, 2 ^ 47, 8e15

--- Returns the expiry and amount of a sliding slot, and where the next one is.
---@param e Entry
---@param limit Limit
---@param at integer
---@return integer, integer, integer
local function slidingSlot(e, limit, at)
  local newest, ticks, amount = ceil(e[EXPIRES] / limit.tick), 0, 0
  ticks, amount, at = unpackFrom('<I2I2', e[TAIL], at)
  if amount == WIDE_AMOUNT then amount, at = unpackFrom('<I6', e[TAIL], at) end
  return (newest - (newest - ticks) % 65536) * limit.tick, amount, at
end

---@param limit Limit
---@param expires integer
---@param amount integer
---@return string
local function packSlidingSlot(limit, expires, amount)
  return pack(amount < WIDE_AMOUNT and '<I2I2' or '<I2I2I6', ceil(expires / limit.tick) % 65536, min(amount, WIDE_AMOUNT), amount)
end

--- Returns the limit's entry, less what has come back by now, and how much of
--- the capacity is taken.
---@param record Record
---@param limit Limit
---@return Entry, integer
local function counter(record, limit)
  local e, window = entry(record, limit.id), limit.window
  local used = e[USED]
  if window == SLIDING then
    local tail, at = e[TAIL], 1
    while at < #tail do
      local expires, amount, rest = slidingSlot(e, limit, at)
      if expires > now then break end
      used, at = used - amount, rest
    end
    if at > 1 then
      if used < 0 then used = 0 end
      e[USED], e[TAIL] = used, sub(tail, at)
    end
  elseif window == BUCKET then
    if now > e[MARK] then
      used = max(used - (now - e[MARK]) * limit.count, 0)
      e[USED], e[MARK] = used, now
    end
    return e, ceil(used / limit.period)
  end
  return e, used
end

--- How long until amount comes back, where 0 < amount <= inUse.
---@param e Entry
---@param limit Limit
---@param inUse integer
---@param amount integer
---@return integer
local function timeToFree(e, limit, inUse, amount)
  if limit.window == BUCKET then
    local target = (inUse - amount) * limit.period
    return min(e[MARK] - now + ceil((e[USED] - target) / limit.count), MAX_WAIT)
  end
  local at, size = 1, limit.window == SLIDING and #e[TAIL] or 0
  while at < size do
    local expires, freed, rest = slidingSlot(e, limit, at)
    amount, at = amount - freed, rest
    if amount <= 0 then return min(expires, e[EXPIRES]) - now end
  end
  return e[EXPIRES] - now
end

---@param e Entry
---@param limit Limit
local function expireWhenFull(e, limit)
  e[EXPIRES] = e[MARK] + min(ceil(e[USED] / limit.count), MAX_WAIT)
end

---@param e Entry
local function noteLowPoint(e)
  local tail, size = e[TAIL], #e[TAIL]
  while size > 0 do
    local _, debt = unpackFrom(SLOT, tail, size - SLOT_SIZE + 1)
    if debt < e[USED] then break end
    size = size - SLOT_SIZE
  end
  tail = sub(tail, 1, size) .. pack(SLOT, e[MARK], e[USED])
  if #tail > SLOTS_PER_PERIOD * SLOT_SIZE then
    local _, first, at, second, rest = unpackFrom('<I6I7I6I7', tail)
    tail = pack(SLOT, at, min(first, second)) .. sub(tail, rest)
  end
  e[TAIL] = tail
end

--- Charges amount, whether or not it fits, and returns how much is then taken.
---@param e Entry
---@param limit Limit
---@param amount integer
---@param refundable Entry? the record's holds
---@return integer
local function add(e, limit, amount, refundable)
  local window, used = limit.window, e[USED]
  if window == BUCKET then
    if refundable then noteLowPoint(e) else e[TAIL] = '' end
    e[USED] = min(used + amount * limit.period, MAX_DEBT)
    expireWhenFull(e, limit)
    return ceil(e[USED] / limit.period)
  end
  if used + amount > MAX_USED then amount = MAX_USED - used end
  if window == SLIDING then
    local last, expires, newest = e[EXPIRES], now + limit.period, e[MARK]
    if expires < last then expires = last end
    if newest > 0 and expires > last + -last % limit.width then
      e[TAIL], newest = e[TAIL] .. packSlidingSlot(limit, last, newest), 0
    end
    e[EXPIRES], e[MARK] = expires, newest + amount
  elseif used == 0 then
    e[EXPIRES], e[MARK] = window == FIXED and now + limit.period or limit.ends, now
  end
  used = used + amount
  e[USED] = used
  return used
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param charged integer when the charge was made
local function refundSlot(e, limit, amount, charged)
  local cell, tail, at = ceil((charged + limit.period) / limit.width), e[TAIL], 1
  if ceil(e[EXPIRES] / limit.width) == cell then
    amount = min(amount, e[MARK])
    e[USED], e[MARK] = e[USED] - amount, e[MARK] - amount
    return
  end
  while at < #tail do
    local expires, held, rest = slidingSlot(e, limit, at)
    if ceil(expires / limit.width) == cell then
      amount = min(amount, held)
      e[USED] = e[USED] - amount
      e[TAIL] = sub(tail, 1, at - 1) .. packSlidingSlot(limit, expires, held - amount) .. sub(tail, rest)
      return
    end
    at = rest
  end
end

---@param e Entry
---@param limit Limit
---@param amount integer
local function refundOldest(e, limit, amount)
  e[USED] = e[USED] - amount
  while e[TAIL] ~= '' do
    local expires, held, rest = slidingSlot(e, limit, 1)
    e[TAIL] = sub(e[TAIL], rest)
    if held > amount then
      e[TAIL] = packSlidingSlot(limit, expires, held - amount) .. e[TAIL]
      return
    end
    amount = amount - held
  end
  e[MARK] = max(e[MARK] - amount, 0)
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param charged integer when the charge was made
local function refundBucket(e, limit, amount, charged)
  local credit, tail, lowered = min(amount * limit.period, e[USED]), e[TAIL], {}
  for at = 1, #tail, SLOT_SIZE do
    local when, debt = unpackFrom(SLOT, tail, at)
    if when > charged then credit = min(credit, debt) end
  end
  for at = 1, #tail, SLOT_SIZE do
    local when, debt = unpackFrom(SLOT, tail, at)
    lowered[#lowered + 1] = pack(SLOT, when, when > charged and debt - credit or debt)
  end
  e[USED], e[TAIL] = e[USED] - credit, concat(lowered)
  expireWhenFull(e, limit)
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param charged integer when the charge was made
local function refund(e, limit, amount, charged)
  if limit.window == BUCKET then
    refundBucket(e, limit, amount, charged)
  elseif limit.window == SLIDING and charged == ANY_TIME then
    refundOldest(e, limit, amount)
  elseif limit.window == SLIDING then
    refundSlot(e, limit, amount, charged)
  elseif e[MARK] <= charged then
    e[USED] = e[USED] - amount
  end
  if e[USED] <= 0 then clear(e) end
end
