-- Many calls of a batch may charge one record, such as that of a rule for all
-- callers. Once it proves to have room for a whole batch, their costs are only
-- summed, and added to it together. With one caller and batches of 64, that saves
-- about two fifths of Redis's CPU time: see BenchmarkDecisions.

---@class Sum
---@field terms Terms those of every cost in the sum
---@field cost integer what is not yet in the stored record
---@field room integer the most that cost may come to

--- By key: the sum of a record, and how often it was charged again without one.
---@type (Sum|nil)[], integer[]
local sums, repeats = {}, {}

--- Adds a record's sum to it, if it has one.
---@param key integer
local function closeSum(key)
  local sum = sums[key]
  if not sum then return end
  sums[key], repeats[key] = nil, nil
  if sum.cost > 0 then
    local data, _, expires = addCostQuickly(stored[key], sum.terms, sum.cost)
    stored[key], newExpiries[key] = data, expires
  end
end

--- Notes that a record was charged again. At its third charge it may get a sum.
---@param key integer
---@param terms Terms
---@param cost integer
local function noteRepeat(key, terms, cost)
  repeats[key] = (repeats[key] or 0) + 1
  if repeats[key] ~= 2 then return end
  local room = cost * MAX_BATCH
  local fits, _, _, excess = addCostQuickly(stored[key], terms, room)
  if fits and not excess then sums[key] = { terms = terms, cost = 0, room = room } end
end

