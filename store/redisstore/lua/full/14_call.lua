-- Reads a call from the input and runs it. request.go has the layout.

---@type Charge[]
local charges = {}

--- Reads some charges, and opens their records. Returns a status if the call cannot run.
---@param at integer
---@param count integer
---@return integer?
local function openCharges(at, count)
  local status = nil
  for i = 1, count do
    local charge = charges[i] or {}
    charges[i] = charge
    local record, offender, credit, daily, termsIndex, own
    record, offender, credit, daily, termsIndex, charge.cost, charge.need, charge.reserve, charge.lease, own, charge.funding,
      charge.group, charge.keep, charge.model, charge.label, at = unpackFrom('<I2I2I2I2I2I6I6I6BBBI4I4I2c0I2c0', input, at)
    charge.own = own == 1
    charge.terms = allTerms[termsIndex]
    if charge.terms.details then readDetails(charge.terms) end
    -- Each of these is false if the charge does not name it, and nil if it is unreadable.
    charge.record = open(record)
    charge.offender = offender > 0 and open(offender)
    charge.credit = credit > 0 and open(credit)
    charge.daily = daily > 0 and open(daily)
    if charge.record == nil or charge.offender == nil or charge.credit == nil or charge.daily == nil then
      return UNREADABLE
    end
    if charge.terms.stale then status = STALE end
  end
  return status
end

--- Each of the four functions below returns a status, and any more of the answer.
---@param operation integer
---@param at integer
---@return integer, string?
local function runTicketCall(operation, at)
  local ticket, count, firstCharge = unpackFrom('<c8I2', input, at)
  local failure = openCharges(firstCharge, count)
  if failure then return failure end
  if operation ~= SETTLE and operation ~= RENEW then return decide(operation, charges, count, ticket) end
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
  local failure = openCharges(firstCharge, count)
  if failure then return failure end
  for i = 1, count do
    giveBack(charges[i], charges[i].cost, chargedAt)
  end
  return DONE
end

--- Takes back a decision, if its batch's receipt shows that it was admitted.
---@param at integer
---@return integer
local function runCancel(at)
  local name, number, place, ticket, count, firstCharge = unpackFrom('<I2c0I6c1c8I2', input, at)
  local receipt = redis.call('GET', name)
  if not receipt then return NOT_FOUND end
  local written, chargedAt, places = unpackFrom('<I6I6', receipt)
  if written ~= number or string.find(receipt, place, places, true) then return NOT_FOUND end
  local failure = openCharges(firstCharge, count)
  if failure then return failure end
  -- The call has declared all that it touches, so it will not be dropped after this.
  redis.call('SET', name, receipt .. place, 'KEEPTTL')
  for i = 1, count do
    local charge = charges[i]
    local final = charge.cost - charge.reserve
    charge.cost = 0
    if charge.lease ~= NO_LEASE then settle(charge, ticket) end
    if final > 0 then giveBack(charge, final, chargedAt) end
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
  -- An operator's change must pass a Redis whose memory is full. That lets a script
  -- through whose first write takes none.
  redis.call('ZREM', KEYS[key] .. SET_SUFFIX, '')
  if operation == AMEND then
    local reset, pardon, notify, banFor = unpackFrom('<BBBI6', input, fields)
    amend(record, reset == 1, pardon == 1, banFor, notify == 1)
    return DONE
  end
  local amount, expires, id = unpackFrom('<i8I6I2c0', input, fields)
  local status = addCredit(record, id, amount, expires)
  return status, pack('<i8i8i8', creditAdded(record), sumOf(record, ID_CREDIT_USED), creditLapsed(record))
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
  elseif operation == CANCEL then
    status = runCancel(at + 1)
  elseif operation == REFUND then
    status = runRefund(at + 1)
  else
    status, more = runTicketCall(operation, at + 1)
  end
  local undeclared = closeBook()
  if undeclared ~= '' then status, more = UNDECLARED, undeclared end
  return string.char(0, status) .. (more or '')
end

return run
