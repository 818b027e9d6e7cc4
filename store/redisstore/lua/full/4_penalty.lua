local BURST_GRACE, BAN_MEMORY = 1000, 86400000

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
---@param terms Terms
local function countOffence(record, terms)
  local offences = counter(record, terms.offences)
  if add(offences, terms.offences, 1) < terms.banAfter then return end
  clear(offences)
  local ban = entry(record, ID_BAN)
  ban[USED] = min(ban[USED] + 1, #terms.banLengths / 6)
  ban[MARK] = now + unpackFrom('<I6', terms.banLengths, ban[USED] * 6 - 5)
  ban[EXPIRES] = ban[MARK] + BAN_MEMORY
end

--- Reports whether the record changed.
---@param record Record
---@param longest integer
---@param needed integer
---@return boolean
local function backOff(record, longest, needed)
  local wait = entry(record, ID_BACKOFF)
  if wait[EXPIRES] > now and now >= wait[MARK] then
    wait[MARK] = max(wait[EXPIRES], now + BURST_GRACE)
    wait[USED] = min(2 * wait[USED], longest)
    wait[EXPIRES] = max(wait[EXPIRES], now + wait[USED])
    return true
  elseif wait[EXPIRES] <= now and needed > 0 then
    wait[USED] = min(ceil(needed / 1000) * 1000, longest)
    wait[MARK] = now + min(floor(wait[USED] / 2), BURST_GRACE)
    wait[EXPIRES] = now + wait[USED]
    return true
  end
  return false
end
