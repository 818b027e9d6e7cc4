---@class Charge
---@field record Record
---@field offender Record|false false if it has none, as with the next
---@field credit Record|false
---@field label string
---@field terms Terms
---@field cost integer
---@field need integer
---@field reserve integer
---@field lease integer its kind
---@field own boolean
---@field funding integer
---@field group integer 0 unless the charge is an alternative
---@field lacksRoom boolean
---@field noFreeSlot boolean
---@field offence boolean
---@field ban integer
---@field backoff integer
---@field first integer where its limits start in the call's waits and spents, less one

--- Charges amount, whether or not it fits. With waits, it leaves out the limits that have one.
---@param charge Charge
---@param amount integer
---@param waits integer[]?
local function take(charge, amount, waits)
  local record, terms = charge.record, charge.terms
  local refundable = hasHolds(record)
  for i = 1, #terms do
    local limit = terms[i]
    if (not waits or waits[charge.first + i] == 0) and not skips(charge, limit) then
      record.changed = true
      local e = counter(record, limit)
      if limit.beyond == BEYOND_REFUSE then
        add(e, limit, amount, refundable)
      else
        draw(charge.credit, addWithExcess(charge, e, limit, amount, refundable))
      end
    end
  end
end

---@param charge Charge
---@param amount integer
---@param chargedAt integer
local function giveBack(charge, amount, chargedAt)
  local record = charge.record
  record.changed = true
  local at = chargedAt == END_OF_TIME and now or chargedAt
  for _, limit in ipairs(charge.terms) do
    if not skips(charge, limit) then
      refund(counter(record, limit), limit, amount, chargedAt)
      if not countsOnly(charge, limit) then draw(charge.credit, -refundExcess(record, limit, amount, at)) end
    end
  end
end
