-- Runs the calls in order. A decision tries the quick path first, and any call that
-- does not pass there runs whole on the full path. reply.go has the layout of the reply.
---@type string[], integer
local reply, replyCount = { pack('<I6', now) }, 1

--- A draft is what a cost makes of a record, before it is known that all charges of
--- its call fit. It has a key, terms, a cost, and the record with its old and new
--- expiry. A cost that goes into a sum has none of the last three.
---@alias Draft [integer, Terms|false, integer, string|false, integer|false, integer|false]
---@type Draft[], integer
local drafts, draftCount = {}, 0

---@param key integer
---@param terms Terms|false
---@param cost integer
---@param data string|false
---@param oldExpiry integer|false
---@param newExpiry integer|false
local function addDraft(key, terms, cost, data, oldExpiry, newExpiry)
  draftCount = draftCount + 1
  local d = drafts[draftCount]
  if d then
    d[1], d[2], d[3], d[4], d[5], d[6] = key, terms, cost, data, oldExpiry, newExpiry
  else
    drafts[draftCount] = { key, terms, cost, data, oldExpiry, newExpiry }
  end
end

--- Drafts a cost. Returns its item of the reply, and any excess that addCostQuickly
--- found. Returns nothing if it takes the full path.
---@param key integer
---@param terms Terms
---@param cost integer
---@return string?, integer?
local function draftCost(key, terms, cost)
  local sum = sums[key]
  if sum and sum.terms == terms and sum.cost + cost <= sum.room then
    addDraft(key, terms, cost, false, false, false)
    return pack('<BI6c0', SUMMED, sum.cost + cost, stored[key])
  end
  if sum then closeSum(key) end
  if terms.stale then return end
  local readable, data, oldExpiry, newExpiry, excess = pcall(addCostQuickly, stored[key], terms, cost)
  if not readable or not data then return end
  -- Terms with no limits write nothing.
  if newExpiry > 0 then addDraft(key, terms, cost, data, oldExpiry, newExpiry) end
  return data, excess
end

--- Makes all charges of a decision on the quick path, or none. Reports which it did.
---@param at integer where the first step is in the input
---@param steps integer
---@return boolean
local function admitQuickly(at, steps)
  draftCount = 0
  for step = 1, steps do
    local key, termsIndex, credit, cost = unpackFrom('<I2I2I2I6', input, at + (step - 1) * STEP_SIZE)
    local terms = allTerms[termsIndex]
    local item, excess = draftCost(key, terms, cost)
    if not item then return false end
    local beyond = excess and terms[terms.beyondPlace].beyond
    -- A balance pays for overage first, which takes the full path.
    if beyond == BEYOND_OVERAGE and othersPath.mayHaveCredit(stored[credit]) then return false end

    if beyond == BEYOND_CREDIT then
      local creditData, left = othersPath.drawCreditQuickly(stored[credit], excess)
      if not creditData then return false end
      addDraft(credit, false, 0, creditData, END_OF_TIME, END_OF_TIME)
      item = pack('<Bi8', WITH_CREDIT, left) .. item
    end
    reply[replyCount + step] = item
  end

  for i = 1, draftCount do
    local d = drafts[i]
    local key = d[1]
    if d[4] then
      stored[key], newExpiries[key] = d[4], d[6]
      if not oldExpiries[key] then
        oldExpiries[key] = d[5]
      elseif d[2] then
        noteRepeat(key, d[2], d[3])
      end
    else
      sums[key].cost = sums[key].cost + d[3]
    end
  end
  return true
end

--- The full path, once a call needs it.
---@type (fun(at: integer): string)?
local runInFull

local isLate = deadline > 0 and now > deadline
--- The calls that were not admitted, by where they are in the input.
---@type table<integer, boolean>
local wasRefused = {}

local at, inputSize = 1, #input
while at <= inputSize do
  local steps, length, firstStep = unpackFrom('<BI4', input, at)
  local body = firstStep + steps * STEP_SIZE
  if steps > 0 and not isLate and admitQuickly(firstStep, steps) then
    replyCount = replyCount + steps
  else
    for i = 1, steps do reply[replyCount + i] = nil end
    runInFull = runInFull or loadFullPath()
    local answer = isLate and byte(input, body) == DECIDE and string.char(0, LATE) or runInFull(body)
    replyCount = replyCount + 1
    reply[replyCount] = answer
    if byte(answer, 2) ~= ADMITTED then wasRefused[at] = true end
  end
  at = body + length
end

for key in pairs(sums) do closeSum(key) end

