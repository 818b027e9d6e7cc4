-- The twin of settle.go and amend.go, and of AddCredit.

--- Returns what of a hold's reserve is charged now.
---@param h Hold
---@return integer
local function charged(h)
  return h.lapsed and h.refunds and 0 or h.reserve
end

--- Reports whether the hold was found.
---@param charge Charge
---@param ticket string
---@return boolean
local function settle(charge, ticket)
  local h, totals = findHold(charge.record, ticket)
  if not h then return false end
  charge.funding = h.funding
  countReserve(charge.credit, h, -1)
  exclude(totals, h)
  setTotals(charge.record, totals)
  h.ended = true
  if charge.cost > charged(h) then take(charge, charge.cost - charged(h), h.chargedAt) end
  if charge.cost < charged(h) then giveBack(charge, charged(h) - charge.cost, h.chargedAt) end
  if charge.terms.notify then noteUsage(charge) end
  return true
end

--- Reports whether the hold was found.
---@param charge Charge
---@param ticket string
---@return boolean
local function renew(charge, ticket)
  local h, totals = findHold(charge.record, ticket)
  if not h then return false end
  charge.funding = h.funding
  countReserve(charge.credit, h, -1)
  local refunded = h.reserve - charged(h)
  exclude(totals, h)
  h.lapsed = false
  h.due = now + FOLLOWED_LEASE
  if refunded > 0 then
    h.chargedAt = now
    h.daily = packDaily(charge)
  end
  include(totals, h)
  countReserve(charge.credit, h, 1)
  setTotals(charge.record, totals)
  if refunded > 0 then take(charge, refunded, now) end
  return true
end

---@param record Record
---@param reset boolean
---@param pardon boolean
---@param banFor integer
---@param notify boolean
local function amend(record, reset, pardon, banFor, notify)
  for _, e in ipairs(record) do
    local isLimit = e[ID] >= FIRST_LIMIT_ID
    local isPenalty = e[ID] >= ID_OFFENCES and e[ID] <= ID_OPERATOR_BAN or e[ID] == ID_BAN_CAUSE
    if reset and isLimit or pardon and isPenalty then clear(e) end
  end
  if reset then freeSlots(record) end
  local ban = banFor > 0 and entry(record, ID_OPERATOR_BAN)
  if ban and ban[EXPIRES] < now + banFor then
    ban[EXPIRES], ban[MARK] = now + banFor, now
    noteBan(record, now + banFor, notify)
  end
  record.changed = true
  -- The record may now end sooner than the index says.
  record.amended = true
end

--- Returns a status.
---@param credit Record
---@param id string
---@param amount integer
---@param expires integer 0 for credit that lasts
---@return integer
local function addCredit(credit, id, amount, expires)
  local prefix = DEPOSIT_MEMBER .. id
  local earlier = members(credit, prefix .. '\0', prefix .. '\1', 1)[1]
  if earlier then
    return unpackFrom('<i8', earlier, #prefix + 2) == amount and NOT_FOUND or DEPOSIT_DIFFERS
  end
  local sum = amount > 0 and ID_DEPOSITED or ID_CORRECTED
  if sumOf(credit, sum) + math.abs(amount) > MAX_SUM then return TOO_MUCH_CREDIT end
  closeSpans(credit)
  if expires > 0 and #(lotsOf(credit) or {}) >= MAX_LOTS then return TOO_MANY_LOTS end
  credit.deposit = prefix .. '\0' .. pack('<i8I6', amount, now)
  addToSum(credit, sum, math.abs(amount))
  if expires > 0 then
    credit.deposit = credit.deposit .. pack('<I6', expires)
    addLot(credit, { since = now, expires = max(expires, now), amount = amount })
    payDebt(credit, sumOf(credit, ID_RESERVED))
  end
  if amount < 0 then
    payDebt(credit, 0)
  else
    setLowBalance(credit, floor(max(creditLeft(credit), 0) / 2) + 1)
  end
  return DONE
end
