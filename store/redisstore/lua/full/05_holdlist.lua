--- Moves the holds that an earlier format listed in a record to its set.
---@param record Record
---@param lease integer 0 if the call does not know it
local function moveListToSet(record, lease)
  if not record.list or record.list[TAIL] == '' then return end
  local tail = record.list[TAIL]
  for at = 1, #tail, LISTED_HOLD_SIZE do
    local ticket, chargedAt, reserve = unpackFrom('<c8I6I6', tail, at)
    local due = chargedAt + (lease > 0 and lease or SETTLE_WITHIN)
    local lapsed = due <= now
    if lapsed then due = due + SETTLE_WITHIN end
    if due > now then
      addHold(record, { ticket = ticket, funding = OWN_CREDIT, chargedAt = chargedAt, reserve = reserve, due = due, lapsed = lapsed, refunds = false })
    end
  end
  record.list = nil
  record.changed = true
end

---@param record Record
---@return boolean
local function hasHolds(record)
  return totalsOf(record) ~= nil or record.list ~= nil and record.list[TAIL] ~= ''
end
