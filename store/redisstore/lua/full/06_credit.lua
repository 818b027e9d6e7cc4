-- Each function here takes false for the balance of a charge that names none.

---@param credit Record|false
---@param id integer
---@return integer
local function sumOf(credit, id)
  local e = credit and find(credit, id)
  return e and e[USED] or 0
end

---@param credit Record
---@param id integer
---@param sum integer
local function setSum(credit, id, sum)
  local e = entry(credit, id)
  e[USED] = min(max(sum, 0), MAX_SUM)
  e[EXPIRES] = END_OF_TIME
  credit.changed = true
end

---@param credit Record|false
---@return integer
local function creditAdded(credit)
  return sumOf(credit, ID_DEPOSITED) - sumOf(credit, ID_CORRECTED)
end

---@param credit Record|false
---@return integer
local function creditLeft(credit)
  return creditAdded(credit) - sumOf(credit, ID_CREDIT_USED)
end

--- Reports whether a charge names a balance that the store does not have.
---@param credit Record|false
---@return boolean
local function lacksBalance(credit)
  return credit and not find(credit, ID_DEPOSITED)
end

---@param credit Record|false
---@param change integer
local function draw(credit, change)
  if credit and change ~= 0 then setSum(credit, ID_CREDIT_USED, sumOf(credit, ID_CREDIT_USED) + change) end
end

---@param credit Record|false
---@param h Hold
---@param sign integer
local function countReserve(credit, h, sign)
  if not credit or h.lapsed or h.funding ~= OWN_CREDIT or h.reserve == 0 or not find(credit, ID_DEPOSITED) then return end
  local e = entry(credit, ID_RESERVED)
  e[USED] = min(e[USED] + sign * h.reserve, MAX_SUM)
  e[EXPIRES] = max(e[EXPIRES], h.due)
  if e[USED] <= 0 then clear(e) end
  credit.changed = true
end

---@param credit Record|false
---@return integer
local function lowBalance(credit)
  local deposited = credit and find(credit, ID_DEPOSITED)
  if not deposited then return 0 end
  if deposited[MARK] == 0 then return floor(deposited[USED] / 2) + 1 end
  return deposited[MARK] - 1
end

---@param credit Record
---@param low integer
local function setLowBalance(credit, low)
  entry(credit, ID_DEPOSITED)[MARK] = min(low, MAX_COUNT) + 1
  credit.changed = true
end
