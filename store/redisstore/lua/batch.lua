-- The reply starts with the time. Then each call has either the new record of
-- each of its steps, from the quick path, or one answer from the full path.
---@type string[], integer
local reply, replyCount = { pack('<I6', now) }, 1

--- Makes all of a call's steps from one on, or none, and reports which. No two
--- steps have the same record.
---@param left integer how many steps remain, with this one
---@param key integer
---@param termsIndex integer
---@param cost integer
---@param at integer where the next step is in the input
---@param place integer where this step's record goes in the reply
---@return boolean
local function makeSteps(left, key, termsIndex, cost, at, place)
  local terms = allTerms[termsIndex]
  if terms.stale then return false end
  local readable, data, oldExpiry, newExpiry = pcall(addCostQuickly, stored[key], terms, cost)
  if not (readable and data) then return false end
  if left > 1 then
    local nextKey, nextTerms, nextCost, rest = unpackFrom('<I2I2I6', input, at)
    local made = makeSteps(left - 1, nextKey, nextTerms, nextCost, rest, place + 1)
    if not made then return false end
  end
  reply[place] = data
  -- Terms with no limits write nothing.
  if newExpiry > 0 then
    stored[key] = data
    oldExpiries[key] = oldExpiries[key] or oldExpiry
    newExpiries[key] = newExpiry
  end
  return true
end

---@type (fun(at: integer): string)?
local runInFull
local at, inputSize = 1, #input
while at <= inputSize do
  -- A call with no steps is long enough for this too, and ignores the step.
  local steps, length, key, terms, cost, nextStep = unpackFrom('<BI4I2I2I6', input, at)
  local body = at + CALL_HEAD_SIZE + steps * STEP_SIZE
  local made = steps > 0 and makeSteps(steps, key, terms, cost, nextStep, replyCount + 1)
  if made then
    replyCount = replyCount + steps
  else
    runInFull = runInFull or loadFullPath()
    replyCount = replyCount + 1
    reply[replyCount] = runInFull(body)
  end
  at = body + length
end
