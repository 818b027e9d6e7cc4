--- Returns what one entry of the excess has for a counter's present period.
---@param record Record
---@param id integer
---@param e Entry the limit's counter
---@return integer
local function ofPeriod(record, id, e)
  local periods = find(record, id)
  if not periods or periods[TAIL] == '' then return 0 end
  local ends, amount = unpackFrom('<I6I7', periods[TAIL], #periods[TAIL] - PAIR_SIZE + 1)
  if ends <= now then return 0 end
  return min(amount, e[USED])
end

--- Returns the excess of the present period, for a limit that goes beyond its count.
---@param record Record
---@param e Entry the limit's counter
---@param limit Limit
---@return integer
local function excessOf(record, e, limit)
  local credit = ofPeriod(record, ID_CREDIT_DRAWN, e)
  if limit.beyond == BEYOND_CREDIT then return credit end
  return min(credit + ofPeriod(record, ID_OVERAGE, e), e[USED])
end

---@param charge Charge
---@return integer
local function spendable(charge)
  if not charge.credit or charge.funding ~= OWN_CREDIT then return 0 end
  return max(creditLeft(charge.credit) - (charge.credit.claimed or 0), 0)
end

---@param charge Charge
---@param limit Limit
---@return boolean
local function skips(charge, limit)
  return charge.funding == PAID_ELSEWHERE and limit.beyond == BEYOND_CREDIT
end

---@param charge Charge
---@param limit Limit
---@return boolean
local function countsOnly(charge, limit)
  return limit.beyond == BEYOND_REFUSE or limit.beyond == BEYOND_CREDIT and charge.funding ~= OWN_CREDIT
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
    local credit = spendable(charge)
    return allowance(charge.record, e, limit) + credit, limit.count + credit
  end
  if limit.cap > 0 then return limit.cap - e[USED], limit.cap end
  return MAX_COUNT, MAX_COUNT
end

---@param record Record
---@param id integer
---@param e Entry
---@param amount integer
---@param startsPeriod boolean
---@param refundable boolean
local function addToPeriod(record, id, e, amount, startsPeriod, refundable)
  if amount == 0 and not refundable and not find(record, id) then return end
  local kept = entry(record, id)
  local periods = readPairs(kept[TAIL])
  local last = periods[#periods]
  if last and last.time > now and startsPeriod then last.time = now end
  if last and last.time > now then
    last.amount = min(last.amount + amount, MAX_USED)
  else
    periods[#periods + 1] = { time = e[EXPIRES], amount = amount }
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
end

--- Charges amount. Returns the part of it that credit pays.
---@param charge Charge
---@param e Entry
---@param limit Limit
---@param amount integer
---@param refundable boolean
---@return integer
local function addWithExcess(charge, e, limit, amount, refundable)
  local record = charge.record
  local beyond = max(amount - allowance(record, e, limit), 0)
  local startsPeriod = e[USED] == 0
  local overageBefore = ofPeriod(record, ID_OVERAGE, e)
  add(e, limit, amount, refundable)
  if countsOnly(charge, limit) then beyond = 0 end
  if limit.beyond == BEYOND_CREDIT then
    addToPeriod(record, ID_CREDIT_DRAWN, e, beyond, startsPeriod, refundable)
    return beyond
  end

  local credit = min(beyond, spendable(charge))
  addToPeriod(record, ID_OVERAGE, e, beyond - credit, startsPeriod, refundable)
  addToPeriod(record, ID_CREDIT_DRAWN, e, credit, startsPeriod, refundable and creditAdded(charge.credit) > 0)
  local drawn = find(record, ID_CREDIT_DRAWN)
  if credit > 0 and drawn[USED] ~= overageBefore then drawn[USED], drawn[MARK] = overageBefore, now end
  return credit
end

---@param record Record
---@param id integer
---@param amount integer
---@param least integer
---@param chargedAt integer
---@return integer
local function takeFromPeriod(record, id, amount, least, chargedAt)
  local kept = find(record, id)
  if not kept then return 0 end
  local periods = kept[TAIL]
  for at = 1, #periods, PAIR_SIZE do
    local ends, excess, rest = unpackFrom('<I6I7', periods, at)
    if ends > chargedAt then
      amount = min(amount, max(excess - least, 0))
      kept[TAIL] = sub(periods, 1, at - 1) .. pack('<I6I7', ends, excess - amount) .. sub(periods, rest)
      return amount
    end
  end
  return 0
end

--- Returns how much credit it took off the excess of the period that has chargedAt.
---@param record Record
---@param limit Limit
---@param amount integer
---@param chargedAt integer
---@return integer
local function refundExcess(record, limit, amount, chargedAt)
  if limit.beyond == BEYOND_CREDIT then return takeFromPeriod(record, ID_CREDIT_DRAWN, amount, 0, chargedAt) end
  local drawn = find(record, ID_CREDIT_DRAWN)
  local earlierOverage = drawn and chargedAt >= drawn[MARK] and drawn[USED] or 0
  local overage = takeFromPeriod(record, ID_OVERAGE, amount, earlierOverage, chargedAt)
  local credit = takeFromPeriod(record, ID_CREDIT_DRAWN, amount - overage, 0, chargedAt)
  takeFromPeriod(record, ID_OVERAGE, amount - overage - credit, 0, chargedAt)
  return credit
end
