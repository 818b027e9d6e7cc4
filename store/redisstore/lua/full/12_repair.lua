---@param record Record
---@param id integer
---@param e Entry
---@param amount integer
local function setPeriod(record, id, e, amount)
  changePairs(find(record, id), 0, function(period)
    if period.time > now then period.time, period.amount = max(e[EXPIRES], now), 0 end
  end)
  if e[USED] > 0 then addToPeriod(record, id, e, amount, false, hasHolds(record)) end
end

---@param record Record
---@param e Entry
---@param limit Limit
---@param credit integer
---@param overage integer
---@param reserves integer
local function repairExcess(record, e, limit, credit, overage, reserves)
  credit, overage = min(credit, e[USED]), min(overage, e[USED])
  local beyond = max(reserves - max(limit.count - (e[USED] - credit - overage), 0), 0)
  if limit.beyond == BEYOND_CREDIT or credit > 0 and overage == 0 then
    credit = credit + beyond
  else
    overage = overage + beyond
  end
  setPeriod(record, ID_CREDIT_DRAWN, e, credit)
  if limit.beyond == BEYOND_OVERAGE then setPeriod(record, ID_OVERAGE, e, overage) end
end

--- Reads one count from the input, where Go has made an entry of its slots. Returns where the next is.
---@param record Record
---@param limit Limit
---@param at integer
---@return integer
local function repairCounter(record, limit, at)
  local seen, credit, overage, id, expires, used, mark, tail, rest = unpackFrom('<I6I6I6I4I6I7I6I2c0', input, at)
  local booked, bookedInUse = counter({ expires > now and { id, expires, used, mark, tail } or nil }, limit)
  if limit.window == CALENDAR then followCalendar(record, limit) end
  local e, inUse = counter(record, limit)
  local isQuiet = inUse == seen and slotsInUse(record) == 0
  if inUse == bookedInUse or inUse > bookedInUse and not isQuiet then return rest end
  record.changed = true
  local reserves = min(refundable(record, e, limit), inUse)
  local hasPeriods = limit.window == FIXED or limit.window == CALENDAR
  if hasPeriods and reserves > 0 then booked[MARK] = min(booked[MARK], e[MARK]) end
  e[EXPIRES], e[USED], e[MARK], e[TAIL] = booked[EXPIRES], booked[USED], booked[MARK], booked[TAIL]
  if limit.beyond ~= BEYOND_REFUSE then repairExcess(record, e, limit, credit, overage, reserves) end
  if reserves > 0 then add(e, limit, reserves, true) end
  return rest
end

---@param record Record
---@param terms Terms the limits of the counts
---@param at integer where the first count is in the input
local function repairCounters(record, terms, at)
  endLeases({ record = record, terms = terms, credit = false })
  for _, limit in ipairs(terms) do at = repairCounter(record, limit, at) end
end

---@param credit Record
---@param at integer where the funds are in the input
local function repairBalance(credit, at)
  local added, seenAdded, used, seenUsed = unpackFrom('<i8i8i8i8', input, at)
  local addedBefore, usedBefore, isNew = creditAdded(credit), sumOf(credit, ID_CREDIT_USED), lacksBalance(credit)
  if isNew then
    setSum(credit, ID_DEPOSITED, 0)
    setLowBalance(credit, 0)
  end
  local reserves = sumOf(credit, ID_RESERVED)
  local isQuiet = usedBefore == seenUsed and reserves == 0
  if usedBefore < used or usedBefore > used and isQuiet then setSum(credit, ID_CREDIT_USED, used + reserves) end
  if addedBefore == added or not isNew and addedBefore ~= seenAdded then return end
  setSum(credit, ID_DEPOSITED, added)
  if added < 0 or find(credit, ID_CORRECTED) then setSum(credit, ID_CORRECTED, -added) end
  if added > addedBefore then setLowBalance(credit, floor(max(creditLeft(credit), 0) / 2) + 1) end
end
