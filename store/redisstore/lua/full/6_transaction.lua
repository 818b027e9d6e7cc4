local PEEK, SETTLE, REFUND, AMEND = 1, 2, 4, 5

--- Reports whether a record is readable.
---@param key integer
---@return boolean
local function open(key)
  if records[key] == nil then
    local readable, record = pcall(decode, stored[key] or VERSION)
    records[key] = readable and record
  end
  return records[key] ~= false
end

---@type Charge[]
local charges = {}

--- Returns a transaction's status, and after a verdict its standings.
---@param at integer
---@return string
local function inFull(at)
  local ticket, kind, count, status
  ticket, kind, count, at = unpackFrom('<c8BI2', input, at)
  for i = 1, count do
    local charge = charges[i] or {}
    local key, terms, offender, hold, own, alternative
    key, terms, charge.cost, offender, hold, own, alternative, charge.need, at = unpackFrom('<I2I2I6I2BBBI6', input, at)
    terms = allTerms[terms]
    charge.key, charge.offender, charge.terms, charge.hold, charge.own = key, offender, terms, hold == 1, own == 1
    charges[i], charge.alternative = charge, alternative == 1
    if not open(key) or offender > 0 and not open(offender) then
      status = UNREADABLE
    elseif terms.stale then
      status = status or STALE
    end
  end
  return status
      or kind == SETTLE and settle(charges, count, ticket)
      or kind == REFUND and giveBack(charges, count)
      or kind == AMEND and amend(charges[1].key, charges[1].hold, charges[1].own, charges[1].cost)
      or decide(charges, count, ticket, kind == PEEK)
end

return inFull, encode
