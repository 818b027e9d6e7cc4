-- Reads a call from the input and runs it. request.go has the layout.

---@type Charge[]
local charges = {}

--- Reads a charge into a place of charges, but opens no record. Returns where the next is.
---@param place integer
---@param at integer
---@return integer
local function readCharge(place, at)
  local charge = charges[place] or {}
  charges[place] = charge
  local termsIndex, own, rest
  charge.recordKey, charge.offenderKey, charge.creditKey, charge.dailyKey, termsIndex,
    charge.cost, charge.need, charge.hold, charge.follow, own,
    charge.group, charge.keep, charge.model, charge.label, rest = unpackFrom('<I2I2I2I2I2I6I6BBBI4I4I2c0I2c0', input, at)
  charge.own = own == 1
  charge.terms = allTerms[termsIndex]
  return rest
end

--- Opens the records of the first charges. Returns a status if the call cannot run.
---@param count integer
---@return integer?
local function openCharges(count)
  local status = nil
  for i = 1, count do
    local charge = charges[i]
    if charge.terms.details then readDetails(charge.terms) end
    -- Each of these is false if the charge does not name it, and nil if it is unreadable.
    charge.record = open(charge.recordKey)
    charge.offender = charge.offenderKey > 0 and open(charge.offenderKey)
    charge.credit = charge.creditKey > 0 and open(charge.creditKey)
    charge.daily = charge.dailyKey > 0 and open(charge.dailyKey)
    if charge.record == nil or charge.offender == nil or charge.credit == nil or charge.daily == nil then
      return UNREADABLE
    end
    if charge.terms.stale then status = STALE end
  end
  return status
end

--- Reads some charges, and opens their records. Returns a status if the call cannot run.
---@param at integer
---@param count integer
---@return integer?
local function readCharges(at, count)
  for i = 1, count do at = readCharge(i, at) end
  return openCharges(count)
end

--- Each of the three functions below returns a status, and any more of the answer.
---@param operation integer
---@param at integer
---@return integer, string?
local function runTicketCall(operation, at)
  local ticket, count, firstCharge = unpackFrom('<c8I2', input, at)
  local failure = readCharges(firstCharge, count)
  if failure then return failure end
  if operation == DECIDE or operation == PEEK then
    local verdict = assessAll(charges, count)
    return verdict, conclude(charges, count, verdict, ticket, operation == PEEK)
  end
  local change = operation == SETTLE and settle or renew
  local status = NOT_FOUND
  for i = 1, count do
    local found = change(charges[i], ticket)
    if found then status = DONE end
  end
  return status
end

---@param at integer
---@return integer
local function runRefund(at)
  local chargedAt, count, firstCharge = unpackFrom('<I6I2', input, at)
  local failure = readCharges(firstCharge, count)
  if failure then return failure end
  for i = 1, count do
    giveBack(charges[i], charges[i].cost, chargedAt)
  end
  return DONE
end

---@param operation integer
---@param at integer
---@return integer, string?
local function runRecordCall(operation, at)
  local key, fields = unpackFrom('<I2', input, at)
  local record = open(key)
  if not record then return UNREADABLE end
  if operation == AMEND then
    local reset, pardon, notify, banFor = unpackFrom('<BBBI6', input, fields)
    amend(record, reset == 1, pardon == 1, banFor, notify == 1)
    return DONE
  end
  local amount, id = unpackFrom('<i8I2c0', input, fields)
  local status = addCredit(record, id, amount)
  return status, pack('<i8i8', creditAdded(record), sumOf(record, ID_CREDIT_USED))
end

--- Runs the call whose body starts at a place in the input. Its answer starts with
--- a zero byte, as no record does.
---@param at integer
---@return string
local function run(at)
  local operation = byte(input, at)
  local status, more
  if operation == AMEND or operation == ADD_CREDIT then
    status, more = runRecordCall(operation, at + 1)
  elseif operation == REFUND then
    status = runRefund(at + 1)
  else
    status, more = runTicketCall(operation, at + 1)
  end
  closeBook()
  return string.char(0, status) .. (more or '')
end

--- Reports whether assessing the first charges would change a record.
---@param count integer
---@return boolean
local function anyLeaseIsDue(count)
  for i = 1, count do
    local totals = totalsOf(charges[i].record)
    if totals and totals.nextDue <= now then return true end
  end
  return false
end

--- Makes those charges of a decision that the quick path has not drafted, and returns
--- their standings. If they cannot be admitted alone, it changes and returns nothing.
---@param at integer
---@param items string[] has the item of each charge's step, from after on; '' if it has no draft
---@param after integer
---@return string?
local function admitRest(at, items, after)
  local ticket, total, nextCharge = unpackFrom('<c8I2', input, at + 1)
  local count = 0
  for i = 1, total do
    nextCharge = readCharge(count + 1, nextCharge)
    -- Alternatives depend on each other.
    if charges[count + 1].group ~= 0 then return nil end
    if items[after + i] == '' then count = count + 1 end
  end
  local failure = openCharges(count)
  local standings = nil
  if not failure and not anyLeaseIsDue(count) and assessAll(charges, count) == ADMITTED then
    standings = conclude(charges, count, ADMITTED, ticket, false)
  end
  closeBook()
  return standings
end

---@class FullPath
return { run = run, admitRest = admitRest }
