-- Runs the calls in order. reply.go has the layout of the reply.
---@type string[], integer
local reply, replyCount = { pack('<I6', now) }, 1

--- The full path, once a call needs it.
---@type FullPath?
local fullPath

--- Works out what a cost makes of a record, but writes nothing. Returns its item of
--- the reply and, unless the cost goes into a sum, the other results of addCostQuickly.
--- Returns nothing if it takes the full path.
---@param key integer
---@param terms Terms
---@param cost integer
---@return string?, integer?, integer?, integer?
local function draft(key, terms, cost)
  local sum = sums[key]
  if sum then
    local fits = sum.terms == terms and sum.cost + cost <= sum.room
    if fits then return pack('<BI6c0', SUMMED, sum.cost + cost, stored[key]) end
    closeSum(key)
  end
  if terms.stale then return end
  local readable, data, oldExpiry, newExpiry, excess = pcall(addCostQuickly, stored[key], terms, cost)
  if readable then return data, oldExpiry, newExpiry, excess end
end

--- Takes the arguments and the results of draft.
---@param key integer
---@param terms Terms
---@param cost integer
---@param data string
---@param oldExpiry integer?
---@param newExpiry integer?
local function commit(key, terms, cost, data, oldExpiry, newExpiry)
  if not newExpiry then
    sums[key].cost = sums[key].cost + cost
    return
  end
  -- Terms with no limits write nothing.
  if newExpiry == 0 then return end
  stored[key], newExpiries[key] = data, newExpiry
  if oldExpiries[key] then noteRepeat(key, terms, cost) else oldExpiries[key] = oldExpiry end
end

--- Makes a call's charges from one step on, or none of them. Each is drafted on the way
--- down, and committed on the way back. At the bottom, the full path makes those that
--- have no draft. Returns where the call's items end in the reply, or nothing.
---@param step integer which step this is
---@param steps integer how many the call has
---@param at integer where this step is in the input
---@param drafted integer how many earlier steps have a draft
---@return integer?
local function makeSteps(step, steps, at, drafted)
  local key, termsIndex, credit, day, dayTerms, cost, rest = unpackFrom('<I2I2I2I2I2I6', input, at)
  local terms = allTerms[termsIndex]
  local item, oldExpiry, newExpiry, excess
  if key > 0 then item, oldExpiry, newExpiry, excess = draft(key, terms, cost) end
  local beyond = excess and terms[terms.beyondPlace].beyond

  local dayItem, oldDayExpiry, newDayExpiry
  if item and day > 0 then
    if beyond then closeSum(day) end
    dayItem, oldDayExpiry, newDayExpiry = draft(day, allTerms[dayTerms], cost)
    if dayItem and beyond and excess > 0 then dayItem = othersPath.addExcessToDay(dayItem, beyond, excess) end
    item = dayItem and item
  end

  local newCredit, creditLeft
  if item and beyond == BEYOND_CREDIT then
    newCredit, creditLeft = othersPath.drawCreditQuickly(stored[credit], excess)
    item = newCredit and item
  end

  local last = replyCount + step
  reply[last] = newCredit and pack('<Bi8', WITH_CREDIT, creditLeft) .. item or item or ''
  if item then drafted = drafted + 1 end

  if step < steps then
    last = makeSteps(step + 1, steps, rest, drafted)
  elseif drafted < steps then
    fullPath = fullPath or loadFullPath()
    local standings = drafted > 0 and fullPath.admitRest(rest, reply, replyCount)
    if not standings then return end
    last = last + 1
    reply[last] = standings
  end

  if last and item then
    commit(key, terms, cost, item, oldExpiry, newExpiry)
    if dayItem then commit(day, allTerms[dayTerms], cost, dayItem, oldDayExpiry, newDayExpiry) end
    if newCredit then
      stored[credit], newExpiries[credit] = newCredit, END_OF_TIME
      oldExpiries[credit] = oldExpiries[credit] or END_OF_TIME
    end
  end
  return last
end

local at, inputSize = 1, #input
while at <= inputSize do
  local steps, length, firstStep = unpackFrom('<BI4', input, at)
  local body = firstStep + steps * STEP_SIZE
  local last = steps > 0 and makeSteps(1, steps, firstStep, 0)
  if not last then
    for i = 1, steps do reply[replyCount + i] = nil end
    fullPath = fullPath or loadFullPath()
    last = replyCount + 1
    reply[last] = fullPath.run(body)
  end
  replyCount = last
  at = body + length
end

for key in pairs(sums) do closeSum(key) end

