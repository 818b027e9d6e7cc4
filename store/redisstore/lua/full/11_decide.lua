-- These tables are reused by each call, as new tables are most of what a script costs.

--- What assess found for each limit of the call.
---@type Entry[], integer[], boolean[]
local counters, waits, spents = {}, {}, {}
--- The pieces of the answer.
---@type string[], integer
local answer, answerSize = {}, 0

--- Returns the wait of a need that lacks room, and whether the limit is spent.
---@param charge Charge
---@param e Entry
---@param limit Limit
---@param inUse integer
---@param lacking integer
---@param most integer what the limit would admit if it were unused
---@return integer, boolean
local function assessLack(charge, e, limit, inUse, lacking, most)
  local mayReturn = refundable(charge.record, e, limit)
  if limit.beyond == BEYOND_CREDIT then
    mayReturn = refundableCredit(charge, e, limit)
    most = most + mayReturn
  end
  if charge.need > most or e[USED] == 0 then return NEVER, false end
  return timeToFree(e, limit, inUse, lacking), lacking > mayReturn
end

---@param charge Charge
local function assess(charge)
  local record, terms, need = charge.record, charge.terms, charge.need
  local holds = charge.lease ~= NO_LEASE
  if #terms > 0 or holds or terms.hasConcurrent then
    endLeases(charge)
    moveListToSet(record, terms.lease)
  end
  charge.ban, charge.backoff = 0, 0
  if charge.offender then charge.ban, charge.backoff = penalties(charge.offender, terms) end
  charge.offence = false
  charge.noFreeSlot = holds and slotsInUse(record) >= terms.slots
  local lacksRoom = charge.backoff > 0 or charge.noFreeSlot and not terms.shadowConcurrent
  for i = 1, #terms do
    local limit, place = terms[i], charge.first + i
    if limit.window == CALENDAR then followCalendar(record, limit) end
    local e, inUse = counter(record, limit)
    local room, most = limit.capacity - inUse, limit.capacity
    if limit.beyond ~= BEYOND_REFUSE then room, most = roomBeyond(charge, e, limit) end
    counters[place], waits[place], spents[place] = e, 0, false
    if need > 0 and need > room and not skips(charge, limit) then
      waits[place], spents[place] = assessLack(charge, e, limit, inUse, need - room, most)
      lacksRoom = lacksRoom or not limit.shadow
    end
    if limit.beyond == BEYOND_CREDIT and charge.credit and charge.funding == OWN_CREDIT then
      charge.credit.claimed = (charge.credit.claimed or 0) + max(need - allowance(record, e, limit), 0)
    end
  end
  charge.lacksRoom = lacksRoom
end

--- Also leaves no room to a group of alternatives in which one lacks it.
---@param charges Charge[]
---@param count integer
---@return integer
local function reachVerdict(charges, count)
  local refused, fullGroups = false, nil
  for i = 1, count do
    local charge = charges[i]
    if charge.ban > 0 then return BANNED end
    if charge.group == 0 then
      refused = refused or charge.lacksRoom
    elseif charge.lacksRoom then
      fullGroups = fullGroups or {}
      fullGroups[charge.group] = true
    end
  end
  if refused then return LIMITED end
  if not fullGroups then return ADMITTED end
  local verdict = LIMITED
  for i = 1, count do
    local charge = charges[i]
    if fullGroups[charge.group] then
      charge.lacksRoom = true
    elseif charge.group ~= 0 then
      verdict = ADMITTED
    end
  end
  return verdict
end

---@param charge Charge
---@param ticket string
local function admit(charge, ticket)
  local record, terms = charge.record, charge.terms
  if charge.cost > 0 then arrange(record, terms) end
  if charge.lease ~= NO_LEASE then startHold(charge, ticket, waits) end
  if charge.cost > 0 then take(charge, charge.cost, waits) end
  if charge.label ~= '' and record.changed then entry(record, ID_LABEL)[TAIL] = charge.label end
  if terms.notify and charge.cost > 0 then noteUsage(charge) end
end

---@param charge Charge
local function refuse(charge)
  if charge.offender then punish(charge, waits, spents) end
  if not charge.terms.notify or charge.funding ~= OWN_CREDIT then return end
  for i, limit in ipairs(charge.terms) do
    local lacksCredit = spents[charge.first + i] or waits[charge.first + i] == NEVER
    if limit.beyond == BEYOND_CREDIT and lacksCredit then
      local reserved = refundableCredit(charge, counters[charge.first + i], limit)
      noteEndOfCredit(charge, limit, max(creditLeft(charge.credit) + reserved, 0))
    end
  end
end

--- Adds the charge's standing to the answer. reply.go has the layout.
---@param charge Charge
---@param peek boolean
local function report(charge, peek)
  local record, terms = charge.record, charge.terms
  local slots, credit, unknown = 0, 0, 0
  if charge.lease ~= NO_LEASE or terms.hasConcurrent then slots = slotsInUse(record) end
  for i = 1, #terms do
    local limit, place = terms[i], charge.first + i
    local e, wait = counters[place], waits[place]
    local inUse = limit.window == BUCKET and ceil(e[USED] / limit.period) or e[USED]
    local reset, excess, prepaid = 0, 0, 0
    if inUse > 0 then
      local over = inUse - limit.capacity
      reset = timeToFree(e, limit, inUse, over > 0 and min(over + 1, inUse) or 1)
    end
    if limit.beyond ~= BEYOND_REFUSE then excess = excessOf(record, e, limit) end
    if limit.beyond == BEYOND_OVERAGE then prepaid = ofPeriod(record, ID_CREDIT_DRAWN, e) end
    local needsCredit = limit.beyond == BEYOND_CREDIT and (wait > 0 or inUse - excess >= limit.capacity)
    if needsCredit or (peek or charge.funding ~= OWN_CREDIT) and limit.beyond ~= BEYOND_REFUSE then
      credit, unknown = creditLeft(charge.credit), lacksBalance(charge.credit) and 1 or 0
    end
    answer[answerSize + 1 + i] = pack('<I6I6I6I6I6B', inUse, excess, prepaid, reset, wait, spents[place] and 1 or 0)
  end
  local noFreeSlot, offence = charge.noFreeSlot and 1 or 0, charge.offence and 1 or 0
  answer[answerSize + 1] = pack('<BBBI6I6I4i8', noFreeSlot, offence, unknown, charge.ban, charge.backoff, slots, credit)
  answerSize = answerSize + 1 + #terms
end

--- Runs a decision, a peek, a veto or some offences. Returns the verdict and the standings.
---@param operation integer
---@param charges Charge[]
---@param count integer
---@param ticket string
---@return integer, string
local function decide(operation, charges, count, ticket)
  local first = 0
  for i = 1, count do
    charges[i].first = first
    assess(charges[i])
    first = first + #charges[i].terms
  end
  local verdict = reachVerdict(charges, count)
  if verdict == ADMITTED and (operation == VETO or operation == OFFEND) then verdict = LIMITED end
  answerSize = 0
  for i = 1, count do
    local charge = charges[i]
    if charge.credit then charge.credit.claimed = nil end
    if operation == OFFEND then
      if verdict == LIMITED and charge.offender then offend(charge) end
    elseif operation ~= PEEK then
      if verdict == ADMITTED and not charge.lacksRoom then admit(charge, ticket) end
      if verdict == LIMITED then refuse(charge) end
    end
    report(charge, operation == PEEK)
  end
  return verdict, concat(answer, '', 1, answerSize)
end
