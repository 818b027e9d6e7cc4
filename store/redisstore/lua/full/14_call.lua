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
    local record, offender, credit, termsIndex, own
    record, offender, credit, termsIndex, charge.cost, charge.need, charge.reserve, charge.lease, own, charge.funding,
      charge.group, charge.label, at = unpackFrom('<I2I2I2I2I6I6I6BBBI4I2c0', input, at)
    charge.own = own == 1
    charge.terms = allTerms[termsIndex]
    if charge.terms.details then readDetails(charge.terms) end
    -- Each of these is false if the charge does not name it, and nil if it is unreadable.
    charge.record = open(record)
    charge.offender = offender > 0 and open(offender)
    charge.credit = credit > 0 and open(credit)
    if charge.record == nil or charge.offender == nil or charge.credit == nil then return UNREADABLE end
    if charge.terms.stale then status = STALE end
  end
  return status
end

--- Each of the three functions below returns a status, and any more of the answer.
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

---@param at integer
---@return integer
local function runAmendment(at)
  local key, termsIndex, reset, pardon, notify, hasFunds, banFor, funds = unpackFrom('<I2I2BBBBI6', input, at)
  local record, terms = open(key), allTerms[termsIndex]
  if not record then return UNREADABLE end
  if terms.stale then return STALE end
  if terms.details then readDetails(terms) end
  if reset == 1 or pardon == 1 or banFor > 0 then
    -- An operator's change must pass a Redis whose memory is full. That lets a script
    -- through whose first write takes none.
    redis.call('ZREM', KEYS[key] .. SET_SUFFIX, '')
    amend(record, reset == 1, pardon == 1, banFor, notify == 1)
  end
  if #terms > 0 then repairCounters(record, terms, funds + hasFunds * FUNDS_SIZE) end
  if hasFunds == 1 then repairBalance(record, funds) end
  return DONE
end

--- Runs the call whose body starts at a place in the input. Its answer starts with
--- a zero byte, as no record does.
---@param at integer
---@return string
local function run(at)
  local operation = byte(input, at)
  local status, more
  if operation == AMEND then
    status = runAmendment(at + 1)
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
