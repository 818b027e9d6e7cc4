-- The twin of counter.go, sliding.go and bucket.go.

--- Returns the expiry and amount of a sliding slot, and where the next one is.
---@param e Entry
---@param limit Limit
---@param at integer
---@return integer, integer, integer
local function readSlot(e, limit, at)
  local ticks, amount, rest = unpackFrom('<I2I2', e[TAIL], at)
  if amount == WIDE_AMOUNT then amount, rest = unpackFrom('<I6', e[TAIL], rest) end
  local newest = ceil(e[EXPIRES] / limit.tick)
  return (newest - (newest - ticks) % TICK_WRAP) * limit.tick, amount, rest
end

---@param limit Limit
---@param expires integer
---@param amount integer
---@return string
local function packSlot(limit, expires, amount)
  local ticks = ceil(expires / limit.tick) % TICK_WRAP
  if amount < WIDE_AMOUNT then return pack('<I2I2', ticks, amount) end
  return pack('<I2I2I6', ticks, WIDE_AMOUNT, amount)
end

--- Returns the limit's entry, less what has come back by now, and how much of
--- the capacity is taken.
---@param record Record
---@param limit Limit
---@return Entry, integer
local function counter(record, limit)
  local e = entry(record, limit.id)
  local window, used = limit.window, e[USED]
  if window == BUCKET then
    if now > e[MARK] then
      e[USED] = max(used - (now - e[MARK]) * limit.count, 0)
      e[MARK] = now
    end
    return e, ceil(e[USED] / limit.period)
  end
  if window == SLIDING then
    local tail, at = e[TAIL], 1
    while at < #tail do
      local expires, amount, rest = readSlot(e, limit, at)
      if expires > now then break end
      used = used - amount
      at = rest
    end
    if at > 1 then
      e[USED] = max(used, 0)
      e[TAIL] = sub(tail, at)
    end
  end
  return e, e[USED]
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
  local at = 1
  while limit.window == SLIDING and at < #e[TAIL] do
    local expires, freed, rest = readSlot(e, limit, at)
    amount = amount - freed
    if amount <= 0 then return min(expires, e[EXPIRES]) - now end
    at = rest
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
    local _, debt = unpackFrom('<I6I7', tail, size - PAIR_SIZE + 1)
    if debt < e[USED] then break end
    size = size - PAIR_SIZE
  end
  tail = sub(tail, 1, size) .. pack('<I6I7', e[MARK], e[USED])
  if #tail > MAX_PAIRS * PAIR_SIZE then
    local _, firstDebt, secondTime, secondDebt, rest = unpackFrom('<I6I7I6I7', tail)
    tail = pack('<I6I7', secondTime, min(firstDebt, secondDebt)) .. sub(tail, rest)
  end
  e[TAIL] = tail
end

--- Charges amount, whether or not it fits.
---@param e Entry
---@param limit Limit
---@param amount integer
---@param refundable boolean
local function add(e, limit, amount, refundable)
  local window, used = limit.window, e[USED]
  if window == BUCKET then
    if refundable then noteLowPoint(e) else e[TAIL] = '' end
    e[USED] = min(used + amount * limit.period, MAX_SUM)
    expireWhenFull(e, limit)
    return
  end
  if used + amount > MAX_USED then amount = MAX_USED - used end
  if window == SLIDING then
    local last, expires = e[EXPIRES], now + limit.period
    if expires < last then expires = last end
    if e[MARK] > 0 and expires > last + -last % limit.width then
      e[TAIL] = e[TAIL] .. packSlot(limit, last, e[MARK])
      e[MARK] = 0
    end
    e[EXPIRES] = expires
    e[MARK] = e[MARK] + amount
  elseif used == 0 then
    e[EXPIRES] = window == FIXED and now + limit.period or limit.ends
    e[MARK] = now
  end
  e[USED] = used + amount
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param chargedAt integer
local function refundSlot(e, limit, amount, chargedAt)
  local number = ceil((chargedAt + limit.period) / limit.width)
  if ceil(e[EXPIRES] / limit.width) == number then
    amount = min(amount, e[MARK])
    e[USED] = e[USED] - amount
    e[MARK] = e[MARK] - amount
    return
  end
  local tail, at = e[TAIL], 1
  while at < #tail do
    local expires, charged, rest = readSlot(e, limit, at)
    if ceil(expires / limit.width) == number then
      amount = min(amount, charged)
      e[USED] = e[USED] - amount
      e[TAIL] = sub(tail, 1, at - 1) .. packSlot(limit, expires, charged - amount) .. sub(tail, rest)
      return
    end
    at = rest
  end
end

---@param e Entry
---@param limit Limit
---@param amount integer
local function refundOldestSlots(e, limit, amount)
  e[USED] = e[USED] - amount
  while e[TAIL] ~= '' do
    local expires, charged, rest = readSlot(e, limit, 1)
    e[TAIL] = sub(e[TAIL], rest)
    if charged > amount then
      e[TAIL] = packSlot(limit, expires, charged - amount) .. e[TAIL]
      return
    end
    amount = amount - charged
  end
  e[MARK] = max(e[MARK] - amount, 0)
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param chargedAt integer
local function refundDebt(e, limit, amount, chargedAt)
  local relief = min(amount * limit.period, e[USED])
  local points = readPairs(e[TAIL])
  for _, point in ipairs(points) do
    if point.time > chargedAt then relief = min(relief, point.amount) end
  end
  for _, point in ipairs(points) do
    if point.time > chargedAt then point.amount = point.amount - relief end
  end
  e[USED] = e[USED] - relief
  e[TAIL] = writePairs(points)
  expireWhenFull(e, limit)
end

---@param e Entry
---@param limit Limit
---@param amount integer
---@param chargedAt integer
local function refund(e, limit, amount, chargedAt)
  if limit.window == BUCKET then
    refundDebt(e, limit, amount, chargedAt)
  elseif limit.window == SLIDING and chargedAt == END_OF_TIME then
    refundOldestSlots(e, limit, amount)
  elseif limit.window == SLIDING then
    refundSlot(e, limit, amount, chargedAt)
  elseif e[MARK] <= chargedAt then
    e[USED] = e[USED] - amount
  end
  if e[USED] <= 0 then clear(e) end
end
