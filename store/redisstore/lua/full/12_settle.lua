-- The twin of settle.go and amend.go.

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
  if charge.cost > charged(h) then take(charge, charge.cost - charged(h)) end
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
  if refunded > 0 then h.chargedAt = now end
  include(totals, h)
  countReserve(charge.credit, h, 1)
  setTotals(charge.record, totals)
  if refunded > 0 then take(charge, refunded) end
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
