-- A status starts with a byte that no record starts with.
local LIMITED, ADMITTED, BANNED = '\0\0', '\0\1', '\0\2'
local NOT_HELD, SETTLED, STALE, UNREADABLE = '\0\3', '\0\4', '\0\5', '\0\6'
local NEVER = 6307200000000

---@class Charge
---@field key integer an index into records
---@field offender integer the same; 0 for none
---@field terms Terms
---@field cost integer
---@field need integer
---@field hold boolean
---@field own boolean
---@field alternative boolean
---@field lacksRoom boolean
---@field ban integer
---@field backoff integer
---@field crowded boolean

---@type string[], integer
local standings, standingCount = {}, 0

-- What assess found for each limit of a transaction. Reused, as new tables are
-- most of what a script costs.
---@type Entry[], integer[], integer[], boolean[]
local counters, inUses, waits, spents = {}, {}, {}, {}

--- Fills in what would refuse the charge, from index n + 1 on, and reports
--- whether anything does.
---@param charge Charge
---@param n integer
---@return boolean
local function assess(charge, n)
  local record, terms, need = records[charge.key], charge.terms, charge.need
  local ban, backoff = 0, 0
  if charge.offender > 0 then ban, backoff = penalties(records[charge.offender], terms) end
  local full = charge.hold and crowded(record, terms)
  charge.ban, charge.backoff, charge.crowded = ban, backoff, full
  local refused = backoff > 0 or full and not terms.shadowConcurrent
  for i = 1, #terms do
    local limit = terms[i]
    local e, inUse = counter(record, limit)
    local excess, wait, spent = inUse + need - limit.capacity, 0, false
    if excess > 0 and need > 0 then
      wait = NEVER
      if need <= limit.capacity then
        wait, spent = timeToFree(e, limit, inUse, excess), excess > (record.holds and record.holds[USED] or 0)
      end
      refused = refused or not limit.shadow
    end
    counters[n + i], inUses[n + i], waits[n + i], spents[n + i] = e, inUse, wait, spent
  end
  return refused
end

--- Reports whether the refusal was an offence.
---@param charge Charge
---@param n integer
---@return boolean
local function punish(charge, n)
  local terms, offender, needed = charge.terms, records[charge.offender], 0
  for i = 1, #terms do
    if charge.own and spents[n + i] and not terms[i].shadow then needed = max(needed, waits[n + i]) end
  end
  if needed > 0 and terms.banAfter > 0 then
    countOffence(offender, terms)
    changed[charge.offender] = true
  end
  if terms.maxBackoff > 0 and backOff(offender, terms.maxBackoff, needed) then changed[charge.offender] = true end
  charge.ban, charge.backoff = penalties(offender, terms)
  return needed > 0
end

--- Makes the charge if the verdict is ADMITTED, punishes if it is LIMITED, and
--- writes the charge's standing.
---@param charge Charge
---@param n integer
---@param verdict string?
---@param ticket string
local function conclude(charge, n, verdict, ticket)
  local key, terms, cost, offence = charge.key, charge.terms, 0, false
  local record = records[key]
  if verdict == ADMITTED and not charge.lacksRoom then
    cost = charge.cost
    if cost > 0 then arrange(record, terms) end
    if charge.hold then
      addHold(record, terms, ticket, cost)
      changed[key] = true
    end
  elseif verdict == LIMITED and charge.offender > 0 then
    offence = punish(charge, n)
  end
  local at, holds = standingCount + 1, record.holds
  if charge.crowded or offence or charge.ban + charge.backoff > 0 then
    standings[at] = pack('<BBBI6I6', 1, charge.crowded and 1 or 0, offence and 1 or 0, charge.ban, charge.backoff)
  else
    standings[at] = '\0'
  end
  for i = 1, #terms do
    local limit, e, inUse, wait, reset = terms[i], counters[n + i], inUses[n + i], waits[n + i], 0
    if cost > 0 and wait == 0 then
      inUse, changed[key] = add(e, limit, cost, holds), true
    end
    if inUse > 0 then
      local over = inUse - limit.capacity
      reset = timeToFree(e, limit, inUse, over > 0 and min(over + 1, inUse) or 1)
    end
    standings[at + i] = pack('<I6I6I6B', inUse, reset, wait, spents[n + i] and 1 or 0)
  end
  standingCount = at + #terms
end

---@param charges Charge[]
---@param count integer
---@param ticket string
---@param peek boolean
---@return string
local function decide(charges, count, ticket, peek)
  local refused, banned, anyAlternative, anyWithRoom, n = false, false, false, false, 0
  for i = 1, count do
    local charge = charges[i]
    charge.lacksRoom = assess(charge, n)
    if charge.alternative then
      anyAlternative, anyWithRoom = true, anyWithRoom or not charge.lacksRoom
    else
      refused = refused or charge.lacksRoom
    end
    banned, n = banned or charge.ban > 0, n + #charge.terms
  end
  ---@type string?
  local verdict = banned and BANNED or (refused or anyAlternative and not anyWithRoom) and LIMITED or ADMITTED
  standings[1], standingCount, n = verdict, 1, 0
  if peek then verdict = nil end
  for i = 1, count do
    conclude(charges[i], n, verdict, ticket)
    n = n + #charges[i].terms
  end
  return concat(standings, '', 1, standingCount)
end

---@param charges Charge[]
---@param count integer
---@param ticket string
---@return string
local function settle(charges, count, ticket)
  local status = NOT_HELD
  for i = 1, count do
    local charge = charges[i]
    local record = records[charge.key]
    local charged, reserve = endHold(record, ticket)
    if charged then
      status, changed[charge.key] = SETTLED, true
      for _, limit in ipairs(charge.terms) do
        local e = counter(record, limit)
        if charge.cost > reserve then
          add(e, limit, charge.cost - reserve, record.holds)
        elseif charge.cost < reserve then
          refund(e, limit, reserve - charge.cost, charged)
        end
      end
    end
  end
  return status
end

--- Each charge's need is when it was made.
---@param charges Charge[]
---@param count integer
---@return string
local function giveBack(charges, count)
  for i = 1, count do
    local charge = charges[i]
    for _, limit in ipairs(charge.terms) do
      refund((counter(records[charge.key], limit)), limit, charge.cost, charge.need)
    end
    changed[charge.key] = true
  end
  return SETTLED
end

---@param key integer
---@param reset boolean
---@param pardon boolean
---@param banFor integer
---@return string
local function amend(key, reset, pardon, banFor)
  for _, e in ipairs(records[key]) do
    local isLimit = e[ID] >= 2 ^ 31
    if isLimit and reset or not isLimit and pardon then clear(e) end
  end
  if banFor > 0 then entry(records[key], ID_OPERATOR_BAN)[EXPIRES] = now + banFor end
  changed[key] = true
  return SETTLED
end
