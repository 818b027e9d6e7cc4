-- The twin of excess.go, and of the sums in credit.go.

---@param credit Record?
---@param id integer
---@return integer
local function sumOf(credit, id)
  local e = credit and find(credit, id)
  return e and e[USED] or 0
end

---@param credit Record?
---@return integer
local function creditAdded(credit)
  return sumOf(credit, ID_DEPOSITED) - sumOf(credit, ID_CORRECTED)
end

---@param credit Record?
---@return integer
local function creditLeft(credit)
  return creditAdded(credit) - sumOf(credit, ID_CREDIT_USED)
end

---@param credit Record
---@param id integer
---@param change integer
local function addToSum(credit, id, change)
  local e = entry(credit, id)
  e[USED] = min(max(e[USED] + change, 0), MAX_SUM)
  e[EXPIRES] = END_OF_TIME
  credit.changed = true
end

---@param credit Record|false
---@return integer
local function lowBalance(credit)
  local deposited = credit and find(credit, ID_DEPOSITED)
  if not deposited then return 0 end
  if deposited[MARK] == 0 then return floor(deposited[USED] / 2) + 1 end
  return deposited[MARK] - 1
end

---@param credit Record
---@param low integer
local function setLowBalance(credit, low)
  entry(credit, ID_DEPOSITED)[MARK] = min(low, MAX_COUNT) + 1
  credit.changed = true
end

--- Returns the excess of the present period, for a limit that goes beyond its count.
---@param record Record
---@param e Entry the limit's counter
---@param limit Limit
---@return integer
local function excessOf(record, e, limit)
  local periods = find(record, excessID(limit))
  if not periods or periods[TAIL] == '' then return 0 end
  local ends, amount = unpackFrom('<I6I7', periods[TAIL], #periods[TAIL] - PAIR_SIZE + 1)
  if ends <= now then return 0 end
  return min(amount, e[USED])
end

---@param record Record
---@param e Entry
---@param limit Limit
---@return integer
local function allowance(record, e, limit)
  return max(limit.count - (e[USED] - excessOf(record, e, limit)), 0)
end

--- Returns how much a limit that goes beyond its count admits now, and how much
--- it would if it were unused.
---@param charge Charge
---@param e Entry
---@param limit Limit
---@return integer, integer
local function roomBeyond(charge, e, limit)
  if limit.beyond == BEYOND_CREDIT then
    local credit = max(creditLeft(charge.credit), 0)
    return allowance(charge.record, e, limit) + credit, limit.count + credit
  end
  if limit.cap > 0 then return limit.cap - e[USED], limit.cap end
  return MAX_COUNT, MAX_COUNT
end

--- Charges amount, and returns the part of it that is beyond the count.
---@param record Record
---@param e Entry
---@param limit Limit
---@param amount integer
---@param refundable boolean
---@return integer
local function addWithExcess(record, e, limit, amount, refundable)
  local excess = max(amount - allowance(record, e, limit), 0)
  local startsPeriod = e[USED] == 0
  add(e, limit, amount, refundable)
  if excess == 0 and not refundable and not find(record, excessID(limit)) then return 0 end
  local kept = entry(record, excessID(limit))
  local periods = readPairs(kept[TAIL])
  local last = periods[#periods]
  if last and last.time > now and startsPeriod then last.time = now end
  if last and last.time > now then
    last.amount = min(last.amount + excess, MAX_USED)
  else
    periods[#periods + 1] = { time = e[EXPIRES], amount = excess }
  end
  while #periods > 1 and periods[1].time + EXCESS_MEMORY <= now do
    table.remove(periods, 1)
  end
  if #periods > MAX_PAIRS then
    periods[2].amount = min(periods[1].amount + periods[2].amount, MAX_USED)
    table.remove(periods, 1)
  end
  kept[TAIL] = writePairs(periods)
  kept[EXPIRES] = max(kept[EXPIRES], e[EXPIRES] + EXCESS_MEMORY)
  return excess
end

--- Returns how much it took off the excess of the period that has chargedAt.
---@param record Record
---@param limit Limit
---@param amount integer
---@param chargedAt integer
---@return integer
local function refundExcess(record, limit, amount, chargedAt)
  local kept = find(record, excessID(limit))
  if not kept then return 0 end
  local periods = readPairs(kept[TAIL])
  for _, period in ipairs(periods) do
    if period.time > chargedAt then
      amount = min(amount, period.amount)
      period.amount = period.amount - amount
      kept[TAIL] = writePairs(periods)
      return amount
    end
  end
  return 0
end
