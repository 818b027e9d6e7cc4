-- What both paths need to know of less usual terms and entries.

---@class Limit
---@field capacity integer
---@field shadow boolean
---@field beyond integer
---@field cap integer
---@field name string
---@field shares string each percentage to report, with its threshold

---@class Terms
---@field slots integer
---@field hasConcurrent boolean
---@field shadowConcurrent boolean
---@field lease integer
---@field banAfter integer
---@field offences Limit
---@field banLengths string
---@field maxBackoff integer
---@field notify boolean
---@field beyondPlace integer? which of the limits goes beyond its count

--- Fills in the fields of some terms that the usual request does not need.
---@param terms Terms
local function readDetails(terms)
  local data = terms.details
  local hasConcurrent, shadowConcurrent, notify, at
  terms.slots, terms.lease, hasConcurrent, shadowConcurrent, notify, at = unpackFrom('<I4I6BBB', data)
  terms.hasConcurrent = hasConcurrent == 1
  terms.shadowConcurrent = shadowConcurrent == 1
  terms.notify = notify == 1
  terms.maxBackoff, terms.banAfter, at = unpackFrom('<I6I6', data, at)
  if terms.banAfter > 0 then
    local period, tick, width
    period, tick, width, terms.banLengths, at = unpackFrom('<I6I6I6I2c0', data, at)
    terms.offences = { id = ID_OFFENCES, window = SLIDING, period = period, tick = tick, width = width }
  end
  for place, limit in ipairs(terms) do
    local shadow
    limit.capacity, shadow, limit.beyond, limit.cap, limit.name, limit.shares, at = unpackFrom('<I6BBI6I2c0I2c0', data, at)
    limit.shadow = shadow == 1
    if limit.beyond ~= BEYOND_REFUSE then terms.beyondPlace = place end
  end
  terms.details = false
end

---@param tail string
---@return boolean
local function slotsAreWhole(tail)
  if not string.find(tail, '\255\255', 1, true) then return #tail % NARROW_SLOT_SIZE == 0 end
  local at = 1
  while at + NARROW_SLOT_SIZE - 1 <= #tail do
    local isWide = unpackFrom('<I2', tail, at + 2) == WIDE_AMOUNT
    at = at + (isWide and WIDE_SLOT_SIZE or NARROW_SLOT_SIZE)
  end
  return at == #tail + 1
end

---@param id integer
---@param tail string
---@return boolean
local function tailIsWhole(id, tail)
  if id == ID_HOLD_LIST then return #tail % LISTED_HOLD_SIZE == 0 end
  if id == ID_HOLD_SET then return #tail == HOLD_SET_SIZE end
  if id == ID_LABEL or id == ID_BAN_CAUSE or id == ID_MEMBER or id == ID_DAILY_ROW or tail == '' then return true end
  if floor(id / 2 ^ 28) % 4 == 0 then return slotsAreWhole(tail) end
  return #tail % PAIR_SIZE == 0
end
