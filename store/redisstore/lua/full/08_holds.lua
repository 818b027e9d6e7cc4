---@param record Record
---@param terms Terms
---@return integer
local function slotsInUse(record, terms)
  local totals = totalsOf(record)
  return listLength(record) - listedUntil(record, now - terms.lease) + (totals and totals.slots or 0)
end

--- The most that could come back to a counter from the reserves within their lease.
---@param record Record
---@param e Entry
---@param limit Limit
---@param lease integer that of a listed hold
---@return integer
local function refundable(record, e, limit, lease)
  local since = END_OF_TIME
  if limit.window == BUCKET then
    since = 0
  elseif limit.window == SLIDING then
    since = now - limit.period - limit.width
  elseif e[USED] > 0 then
    since = e[MARK]
  end
  local sum = 0
  for i = listedUntil(record, max(since - 1, now - lease)), listLength(record) - 1 do
    local _, _, reserve = listed(record, i)
    sum = sum + reserve
  end
  local totals = totalsOf(record)
  if totals and totals.latestReserve >= since then sum = sum + totals.reserves end
  return sum
end

---@param record Record
---@param lease integer
local function moveListToSet(record, lease)
  for i = 0, listLength(record) - 1 do
    local ticket, chargedAt, reserve = listed(record, i)
    local h = { ticket = ticket, state = LEASED, chargedAt = chargedAt, reserve = reserve, due = chargedAt + lease }
    if h.due <= now then
      h.state = LAPSED
      h.due = h.due + SETTLE_WITHIN
    end
    if h.due > now then addToSet(record, h) end
  end
  record.list = nil
end

---@param charge Charge
---@param ticket string
---@param refundUnclaimed boolean
local function addHold(charge, ticket, refundUnclaimed)
  local record, terms = charge.record, charge.terms
  record.changed = true
  local reserve = charge.hold == HOLDS_RESERVE and charge.cost or 0
  local followed = charge.follow ~= NOT_FOLLOWED
  local totals = totalsOf(record)
  local fitsList = max(totals and totals.count or 0, listLength(record)) < terms.listLimit
  if fitsList and not followed or not hasSets() then
    addToList(record, terms, ticket, reserve)
    return
  end
  local h = { ticket = ticket, state = LEASED, chargedAt = now, reserve = reserve, daily = '', due = 0, generation = 0 }
  if followed then
    h.due = now + FOLLOWED_LEASE
    if refundUnclaimed and reserve > 0 then h.state = UNCLAIMED end
    if h.state == UNCLAIMED and charge.daily then
      local name = names[charge.daily.key]
      h.daily = pack('<I4I2c0I2c0', charge.keep, #name, name, #charge.model, charge.model)
    end
  else
    moveListToSet(record, terms.lease)
    h.due = now + max(terms.lease, 1)
  end
  addToSet(record, h)
end

---@param record Record
local function freeSlots(record)
  if not hasSets() then
    record.list = nil
    return
  end
  moveListToSet(record, 0)
  local totals = totalsOf(record)
  if totals then
    totals.generation = totals.generation + 1
    totals.slots = 0
    totals.reserves = 0
    setTotals(record, totals)
  end
end

---@param charge Charge
---@param h SetHold
local function refundUnclaimed(charge, h)
  local held = { record = charge.record, terms = charge.terms, credit = charge.credit }
  if h.daily ~= '' then
    local keep, name, model = unpackFrom('<I4I2c0I2c0', h.daily)
    held.daily = openByName(name)
    held.keep = keep
    held.model = model
  end
  giveBack(held, h.reserve, h.chargedAt)
end

---@param charge Charge
---@param h SetHold
---@param totals Totals
local function endLease(charge, h, totals)
  if h.state == UNCLAIMED then refundUnclaimed(charge, h) end
  local counted = counts(totals, h)
  if counted then exclude(totals, h) end
  local forgetAt = h.due + SETTLE_WITHIN
  if not counted or h.state > UNCLAIMED or forgetAt <= now then
    deleteHold(charge.record, h)
    return
  end
  h.state = h.state == UNCLAIMED and REFUNDED or LAPSED
  h.due = forgetAt
  include(totals, h)
  putHold(charge.record, h)
end

---@param charge Charge
local function endLeases(charge)
  local record = charge.record
  local totals = totalsOf(record)
  if not totals or totals.nextDue > now then return end
  local due = members(record, DUE_MEMBER, duePrefix(now + 1), MAX_LAPSES)
  local later = members(record, duePrefix(now + 1), duePrefix(END_OF_TIME), 1)[1]
  totals.nextDue = later and unpackFrom('>I6', later, 2) or END_OF_TIME
  if #due == MAX_LAPSES then totals.nextDue = now end
  for _, member in ipairs(due) do
    local h = findInSet(record, sub(member, -8))
    if h then endLease(charge, h, totals) end
  end
  if totals.nextDue == END_OF_TIME then totals.count = 0 end
  setTotals(record, totals)
end
