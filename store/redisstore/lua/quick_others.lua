-- The quick path's part for a record that has other entries after its counters,
-- or a counter past its quickCapacity. An account gets there once it has been
-- warned, draws on credit, runs up overage or changes its plan.

--- Reports whether an entry has no bearing on a charge that fits its limits.
---@param id integer
---@return boolean
local function isBystander(id)
  return id >= FIRST_LIMIT_ID or id == ID_NOTIFIED or id == ID_CREDIT_DRAWN or id == ID_OVERAGE or id == ID_OFFENCES
end

--- Reports whether each share of a limit that some usage reaches has had its event.
---@param limit Limit
---@param usage integer
---@param notified string the tail of the record's ID_NOTIFIED
---@return boolean
local function sharesAreReported(limit, usage, notified)
  for at = 1, #limit.shares, SHARE_SIZE do
    local share, threshold = unpackFrom('<I2I6', limit.shares, at)
    local isMissing = usage >= threshold
    local pairAt = 1
    while isMissing and pairAt < #notified do
      local ends, what
      ends, what, pairAt = unpackFrom('<I6I7', notified, pairAt)
      isMissing = ends <= now or what ~= share * 2 ^ 32 + limit.id
    end
    if isMissing then return false end
  end
  return true
end

--- Returns the excess that a limit's present period had before a cost. Returns nothing
--- if the full path would start a period, or forget one.
---@param periods string the tail of the limit's excess
---@param expires integer when that entry expires
---@param usedBefore integer
---@param counterEnds integer
---@return integer?
local function presentExcess(periods, expires, usedBefore, counterEnds)
  if usedBefore == 0 or periods == '' or expires < counterEnds + EXCESS_MEMORY then return end
  if #periods > PAIR_SIZE and unpackFrom('<I6', periods) + EXCESS_MEMORY <= now then return end
  local ends, amount = unpackFrom('<I6I7', periods, #periods - PAIR_SIZE + 1)
  if ends > now and amount <= usedBefore then return amount end
end

--- Returns the entries from at on as a cost leaves them, and when the last expires.
--- If the limit that goes beyond its count has used that up, it also returns the
--- part of the cost that is beyond it. Returns nothing if it takes the full path.
---@param data string
---@param at integer
---@param terms Terms
---@param cost integer
---@return string?, integer?, integer?
local function addCostToOthers(data, at, terms, cost)
  if terms.details then readDetails(terms) end
  local beyondPlace = terms.beyondPlace
  local periodsID = beyondPlace and (terms[beyondPlace].beyond == BEYOND_CREDIT and ID_CREDIT_DRAWN or ID_OVERAGE)
  local first, lastExpiry, notified = at, 0, ''
  local excessBefore, periodsEnd = nil, nil
  while at <= #data do
    local id, expires, _, tail
    id, expires, _, _, tail, at = unpackFrom('<I4I6I7I6I2c0', data, at)
    if expires <= now or not isBystander(id) or not tailIsWhole(id, tail) then return end
    if expires > lastExpiry then lastExpiry = expires end
    if id == ID_CREDIT_DRAWN and periodsID == ID_OVERAGE then return end
    if id == ID_NOTIFIED then notified = tail end
    if id == periodsID then
      excessBefore = presentExcess(tail, expires, newUsages[beyondPlace] - cost, newEnds[beyondPlace])
      if not excessBefore then return end
      periodsEnd = at
    end
  end

  for i = 1, #terms do
    local limit, usage = terms[i], newUsages[i]
    if usage > limit.quickCapacity then
      local most = limit.beyond == BEYOND_CREDIT and limit.capacity - 1 or limit.capacity
      if i == beyondPlace and excessBefore then most = limit.cap > 0 and limit.cap or MAX_COUNT end
      if usage > most or not sharesAreReported(limit, usage, notified) then return end
    end
  end

  local beyondCount = excessBefore and newUsages[beyondPlace] - excessBefore - terms[beyondPlace].count
  if not excessBefore or excessBefore == 0 and beyondCount < 0 then return sub(data, first), lastExpiry end
  local excess = min(max(beyondCount, 0), cost)
  local others = sub(data, first, periodsEnd - 8) .. pack('<I7', excessBefore + excess) .. sub(data, periodsEnd)
  return others, lastExpiry, excess
end

--- Returns what is left of a balance, what is used of it, and where the record has that.
--- Returns nothing for a record that is absent, or has more than its sums.
---@param data string|false
---@return integer?, integer?, integer?
local function readBalance(data)
  if not data or byte(data) ~= VERSION or #data % ENTRY_SIZE ~= 1 then return end
  local left, used, usedAt = 0, nil, nil
  for at = 2, #data, ENTRY_SIZE do
    local id, expires, sum, _, tailSize = unpackFrom('<I4I6I7I6I2', data, at)
    local isSum = id == ID_DEPOSITED or id == ID_CORRECTED or id == ID_CREDIT_USED
    if not isSum or expires ~= END_OF_TIME or tailSize > 0 then return end
    left = id == ID_DEPOSITED and left + sum or left - sum
    if id == ID_CREDIT_USED then used, usedAt = sum, at + 10 end
  end
  return left, used, usedAt
end

---@param data string|false
---@return boolean
local function mayHaveCredit(data)
  return data and (readBalance(data) or 1) > 0
end

--- Returns a credit record with an amount drawn from it, and what is then left.
--- Returns nothing if it takes the full path, as the end of the credit does.
---@param data string|false
---@param amount integer
---@return string?, integer?
local function drawCreditQuickly(data, amount)
  local left, used, usedAt = readBalance(data)
  if not used or left <= amount then return end
  return sub(data, 1, usedAt - 1) .. pack('<I7', used + amount) .. sub(data, usedAt + 7), left - amount
end

---@class OthersPath
return { addCostToOthers = addCostToOthers, mayHaveCredit = mayHaveCredit, drawCreditQuickly = drawCreditQuickly }
