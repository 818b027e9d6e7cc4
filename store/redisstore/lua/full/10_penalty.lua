--- Returns what is left of the offender's ban and backoff.
---@param record Record
---@param terms Terms
---@return integer, integer
local function penalties(record, terms)
  local ban, backoff = 0, 0
  for i = 1, #record do
    local e = record[i]
    if e[ID] == ID_OPERATOR_BAN then
      ban = max(ban, e[EXPIRES] - now)
    elseif e[ID] == ID_BAN and terms.banAfter > 0 then
      ban = max(ban, e[MARK] - now)
    elseif e[ID] == ID_BACKOFF and terms.maxBackoff > 0 then
      backoff = max(backoff, e[EXPIRES] - now)
    end
  end
  return ban, backoff
end

---@param record Record
---@param ends integer
---@param notify boolean
local function noteBan(record, ends, notify)
  record.banStarted = true
  if notify then addEvent(record, { kind = BAN_STARTED, ends = ends }) end
end

---@param record Record
---@param terms Terms
---@param limitName string
local function countOffence(record, terms, limitName)
  record.changed = true
  local offences = counter(record, terms.offences)
  add(offences, terms.offences, 1, false)
  if offences[USED] < terms.banAfter then return end
  clear(offences)
  local ban = entry(record, ID_BAN)
  ban[USED] = min(ban[USED] + 1, #terms.banLengths / 6)
  ban[MARK] = now + unpackFrom('<I6', terms.banLengths, ban[USED] * 6 - 5)
  ban[EXPIRES] = ban[MARK] + BAN_MEMORY
  local cause = entry(record, ID_BAN_CAUSE)
  cause[EXPIRES], cause[USED], cause[MARK] = ban[MARK], terms.banAfter, now
  cause[TAIL] = limitName
  noteBan(record, ban[MARK], terms.notify)
end

---@param record Record
---@param longest integer
---@param limitWait integer
local function backOff(record, longest, limitWait)
  local wait = entry(record, ID_BACKOFF)
  if wait[EXPIRES] > now and now >= wait[MARK] then
    wait[MARK] = max(wait[EXPIRES], now + BURST_GRACE)
    wait[USED] = min(2 * wait[USED], longest)
    wait[EXPIRES] = max(wait[EXPIRES], now + wait[USED])
    record.changed = true
  elseif wait[EXPIRES] <= now and limitWait > 0 then
    wait[USED] = min(ceil(limitWait / 1000) * 1000, longest)
    wait[MARK] = now + min(floor(wait[USED] / 2), BURST_GRACE)
    wait[EXPIRES] = now + wait[USED]
    record.changed = true
  end
end

---@param charge Charge
---@param waits integer[]
---@param spents boolean[]
local function punish(charge, waits, spents)
  local terms, offender = charge.terms, charge.offender
  local broken, spentWait = nil, 0
  for i = 1, #terms do
    local limit, wait, spent = terms[i], waits[charge.first + i], spents[charge.first + i]
    local isExcused = limit.shadow or limit.beyond == BEYOND_CREDIT and lacksBalance(charge.credit)
    if charge.own and wait > 0 and not isExcused then
      if spent then spentWait = max(spentWait, wait) end
      local admitsNothing = limit.capacity == 0 and limit.beyond == BEYOND_REFUSE
      if spent or admitsNothing then broken = broken or limit end
    end
  end
  charge.offence = broken ~= nil
  if broken and terms.banAfter > 0 then countOffence(offender, terms, broken.name) end
  if terms.maxBackoff > 0 then backOff(offender, terms.maxBackoff, spentWait) end
  charge.ban, charge.backoff = penalties(offender, terms)
end

--- Counts an offence that no limit saw.
---@param charge Charge
local function offend(charge)
  charge.offence = true
  if charge.terms.banAfter > 0 then countOffence(charge.offender, charge.terms, '') end
  charge.ban, charge.backoff = penalties(charge.offender, charge.terms)
end
