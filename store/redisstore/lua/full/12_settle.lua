-- The twin of settle.go and amend.go, and of AddCredit.

--- Returns a ticket's hold from the set, and the totals that count it; or nothing.
---@param record Record
---@param ticket string
---@return SetHold?, Totals?
local function findCounted(record, ticket)
  local totals = totalsOf(record)
  local h = totals and findInSet(record, ticket)
  if h and counts(totals, h) then return h, totals end
end

--- Removes a ticket's hold, and returns its time and the reserve that is still charged; or nothing.
---@param record Record
---@param ticket string
---@return integer?, integer?
local function endHold(record, ticket)
  local index = findListed(record, ticket)
  if index then
    local _, chargedAt, reserve = listed(record, index)
    removeListed(record, index)
    record.changed = true
    return chargedAt, reserve
  end
  local h, totals = findCounted(record, ticket)
  if not h then return end
  exclude(totals, h)
  setTotals(record, totals)
  deleteHold(record, h)
  return h.chargedAt, h.state == REFUNDED and 0 or h.reserve
end

--- Reports whether the hold was found.
---@param charge Charge
---@param ticket string
---@return boolean
local function settle(charge, ticket)
  local chargedAt, reserve = endHold(charge.record, ticket)
  if not chargedAt then return false end
  if charge.cost > reserve then take(charge, charge.cost - reserve) end
  if charge.cost < reserve then giveBack(charge, reserve - charge.cost, chargedAt) end
  if charge.terms.notify then noteUsage(charge) end
  return true
end

--- Reports whether the hold was found.
---@param charge Charge
---@param ticket string
---@return boolean
local function renew(charge, ticket)
  local record = charge.record
  local h, totals = findCounted(record, ticket)
  if not h then return findListed(record, ticket) ~= nil end
  local wasRefunded = h.state == REFUNDED
  exclude(totals, h)
  h.state = LEASED
  h.due = now + FOLLOWED_LEASE
  if wasRefunded then h.chargedAt = now end
  include(totals, h)
  setTotals(record, totals)
  putHold(record, h)
  if wasRefunded then take(charge, h.reserve) end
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
  extrasOf(record).needsSweep = true
end

--- Returns a status.
---@param credit Record
---@param id string
---@param amount integer
---@return integer
local function addCredit(credit, id, amount)
  if not hasSets() then return FORBIDDEN end
  local prefix = DEPOSIT_MEMBER .. id
  local earlier = members(credit, prefix .. '\0', prefix .. '\1', 1)[1]
  if earlier then
    return unpackFrom('<i8', earlier, #prefix + 2) == amount and NOT_FOUND or DEPOSIT_DIFFERS
  end
  local sum = amount > 0 and ID_DEPOSITED or ID_CORRECTED
  if sumOf(credit, sum) + math.abs(amount) > MAX_SUM then return TOO_MUCH_CREDIT end
  redis.call('ZADD', names[credit.key] .. SET_SUFFIX, '0', prefix .. '\0' .. pack('<i8I6', amount, now))
  addToSum(credit, sum, math.abs(amount))
  entry(credit, sum)[MARK] = 0
  return DONE
end
