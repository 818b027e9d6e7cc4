-- The twin of daily.go and amounts.go.

---@class Charge
---@field record Record
---@field offender Record|false false if it has none, as with the next two
---@field credit Record|false
---@field daily Record|false
---@field keep integer the seconds that the daily record lasts
---@field model string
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

--- Returns the row in which a model is counted, or nil if that is yet to be made, and its name.
---@param day Record
---@param model string
---@param mayAdd boolean
---@return Entry?, string
local function findRow(day, model, mayAdd)
  local nameless, named = nil, 0
  for _, e in ipairs(day) do
    if e[ID] == ID_DAILY_ROW and e[EXPIRES] > 0 then
      local name = sub(e[TAIL], DAILY_ROW_SIZE + 1)
      if name == model then return e, model end
      if name == '' then nameless = e else named = named + 1 end
    end
  end
  if mayAdd and named < MAX_MODELS then return nil, model end
  return nameless, ''
end

--- Adds amounts, which are negative for a refund, to the charge's daily record.
---@param charge Charge
---@param amount integer
---@param overage integer
---@param credit integer
local function addToDay(charge, amount, overage, credit)
  local day = charge.daily
  day.changed = true
  local limit = { id = DAILY_TOTAL_ID + charge.keep, window = FIXED, period = charge.keep * 1000 }
  local total = counter(day, limit)
  if amount > 0 then add(total, limit, amount, false) else refund(total, limit, -amount, END_OF_TIME) end
  local row, model = findRow(day, charge.model, amount > 0)
  if model == '' then amount = 0 end
  if amount == 0 and overage == 0 and credit == 0 then return end
  if row then
    local overageSoFar, creditSoFar = unpackFrom('<i8i8', row[TAIL])
    overage = overage + overageSoFar
    credit = credit + creditSoFar
  else
    row = { ID_DAILY_ROW, 0, 0, 0, '' }
    day[#day + 1] = row
  end
  row[USED] = min(max(row[USED] + amount, 0), MAX_USED)
  row[TAIL] = pack('<i8i8', overage, credit) .. model
  row[EXPIRES] = 0
  if row[USED] ~= 0 or overage ~= 0 or credit ~= 0 then
    row[EXPIRES] = total[EXPIRES] > 0 and total[EXPIRES] or now + limit.period
  end
end

--- Books a change in the charge's balance and day.
---@param charge Charge
---@param amount integer
---@param credit integer
---@param overage integer
---@param chargedAt integer
local function bill(charge, amount, credit, overage, chargedAt)
  if charge.credit and credit ~= 0 then draw(charge.credit, credit, chargedAt) end
  if charge.daily then addToDay(charge, amount, overage, credit) end
end

--- Charges amount, whether or not it fits. With waits, it leaves out the limits that have one.
---@param charge Charge
---@param amount integer
---@param chargedAt integer
---@param waits integer[]?
local function take(charge, amount, chargedAt, waits)
  local record, terms = charge.record, charge.terms
  local refundable = hasHolds(record)
  local credit, overage = 0, 0
  for i = 1, #terms do
    local limit = terms[i]
    if (not waits or waits[charge.first + i] == 0) and not skips(charge, limit) then
      record.changed = true
      local e = counter(record, limit)
      if limit.beyond == BEYOND_REFUSE then
        add(e, limit, amount, refundable)
      else
        credit, overage = addWithExcess(charge, e, limit, amount, refundable)
      end
    end
  end
  bill(charge, amount, credit, overage, chargedAt)
end

---@param charge Charge
---@param amount integer
---@param chargedAt integer
local function giveBack(charge, amount, chargedAt)
  local record = charge.record
  record.changed = true
  local at = chargedAt == END_OF_TIME and now or chargedAt
  local credit, overage = 0, 0
  for _, limit in ipairs(charge.terms) do
    if not skips(charge, limit) then
      refund(counter(record, limit), limit, amount, chargedAt)
      if not countsOnly(charge, limit) then credit, overage = refundExcess(record, limit, amount, at) end
    end
  end
  bill(charge, -amount, -credit, -overage, at)
end
