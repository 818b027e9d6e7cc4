---@param record Record
---@return integer
local function slotsInUse(record)
  local totals = totalsOf(record)
  return totals and totals.slots or 0
end

--- The most that could come back to a counter from the holds that have not lapsed.
---@param record Record
---@param e Entry
---@param limit Limit
---@return integer
local function refundable(record, e, limit)
  local since = END_OF_TIME
  if limit.window == BUCKET then
    since = 0
  elseif limit.window == SLIDING then
    since = now - limit.period - limit.width
  elseif e[USED] > 0 then
    since = e[MARK]
  end
  local totals = totalsOf(record)
  return totals and totals.latestReserve >= since and totals.reserves or 0
end

---@param charge Charge
---@param e Entry
---@param limit Limit
---@return integer
local function refundableCredit(charge, e, limit)
  return max(refundable(charge.record, e, limit), sumOf(charge.credit, ID_RESERVED))
end

---@param charge Charge
---@param ticket string
---@param waits integer[]
local function startHold(charge, ticket, waits)
  local refunds = charge.lease == REFUNDING_LEASE and charge.reserve > 0
  for i = 1, #charge.terms do
    refunds = refunds and waits[charge.first + i] == 0
  end
  local lease = charge.lease == LONG_LEASE and max(charge.terms.lease, 1) or FOLLOWED_LEASE
  local h = {
    ticket = ticket, chargedAt = now, reserve = charge.reserve, due = now + lease, since = 0,
    lapsed = false, refunds = refunds, funding = charge.funding,
  }
  addHold(charge.record, h)
  countReserve(charge.credit, h, 1)
end

--- Returns a ticket's hold and the totals that count it; or nothing.
---@param record Record
---@param ticket string
---@return Hold?, Totals?
local function findHold(record, ticket)
  moveListToSet(record, 0)
  local totals = totalsOf(record)
  local h = totals and (record.holds and record.holds[ticket] or readHold(record, ticket))
  if h and not h.ended and counts(totals, h) then return h, totals end
end

---@param record Record
local function freeSlots(record)
  if slotsInUse(record) > 0 then
    for _, member in ipairs(members(record, HOLD_MEMBER, AFTER_HOLD_MEMBERS, -1)) do openHold(record, member) end
  end
  moveListToSet(record, 0)
  local totals = totalsOf(record)
  if not totals then return end
  for _, h in pairs(record.holds or {}) do
    if counts(totals, h) and not h.lapsed and not h.refunds then
      exclude(totals, h)
      h.lapsed = true
      h.due = now + SETTLE_WITHIN
      include(totals, h)
    end
  end
  setTotals(record, totals)
end

---@param charge Charge
---@param h Hold
local function refundLapsed(charge, h)
  local held = { record = charge.record, terms = charge.terms, credit = charge.credit, funding = h.funding }
  giveBack(held, h.reserve, h.chargedAt)
end

---@param charge Charge
---@param h Hold
---@param totals Totals
local function endLease(charge, h, totals)
  if h.refunds and not h.lapsed then refundLapsed(charge, h) end
  local counted = counts(totals, h)
  if counted then
    countReserve(charge.credit, h, -1)
    exclude(totals, h)
  end
  local forgetAt = h.due + SETTLE_WITHIN
  if not counted or h.lapsed or forgetAt <= now then
    h.ended = true
    return
  end
  h.lapsed = true
  h.due = forgetAt
  include(totals, h)
end

---@param charge Charge
local function endLeases(charge)
  local record = charge.record
  local totals = totalsOf(record)
  if not totals or totals.nextDue > now or record.holds then return end
  local due = members(record, DUE_MEMBER, duePrefix(now + 1), MAX_LAPSES)
  local later = members(record, duePrefix(now + 1), duePrefix(END_OF_TIME), 1)[1]
  totals.nextDue = later and unpackFrom('>I6', later, 2) or END_OF_TIME
  if #due == MAX_LAPSES then totals.nextDue = now end
  for _, member in ipairs(due) do
    local h = readHold(record, sub(member, -8))
    if h then endLease(charge, h, totals) end
  end
  if totals.nextDue == END_OF_TIME then totals.count = 0 end
  setTotals(record, totals)
end
