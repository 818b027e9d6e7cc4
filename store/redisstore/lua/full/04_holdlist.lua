---@param record Record
---@return integer
local function listLength(record)
  return record.list and #record.list[TAIL] / LISTED_HOLD_SIZE or 0
end

--- Returns the ticket, time and reserve of a listed hold. The first has the index 0.
---@param record Record
---@param index integer
---@return string, integer, integer
local function listed(record, index)
  return unpackFrom('<c8I6I6', record.list[TAIL], index * LISTED_HOLD_SIZE + 1)
end

--- Counts the listed holds that were made at or before a time.
---@param record Record
---@param time integer
---@return integer
local function listedUntil(record, time)
  local low, high = 0, listLength(record)
  while low < high do
    local middle = floor((low + high) / 2)
    local chargedAt = unpackFrom('<I6', record.list[TAIL], middle * LISTED_HOLD_SIZE + 9)
    if chargedAt > time then high = middle else low = middle + 1 end
  end
  return low
end

---@param record Record
---@param terms Terms
---@param ticket string
---@param reserve integer
local function addToList(record, terms, ticket, reserve)
  local keep = max(terms.lease, SETTLE_WITHIN)
  local forgotten = max(listedUntil(record, now - keep), listLength(record) + 1 - MAX_HOLDS)
  local list = record.list or { ID_HOLD_LIST, 0, 0, 0, '' }
  for i = 0, forgotten - 1 do
    local _, _, amount = listed(record, i)
    list[USED] = max(list[USED] - amount, 0)
  end
  if forgotten > 0 then list[TAIL] = sub(list[TAIL], forgotten * LISTED_HOLD_SIZE + 1) end
  list[MARK] = max(list[MARK], now)
  list[EXPIRES] = max(list[EXPIRES], list[MARK] + keep)
  list[USED] = min(list[USED] + reserve, MAX_SUM)
  list[TAIL] = list[TAIL] .. pack('<c8I6I6', ticket, list[MARK], reserve)
  record.list = list
end

--- Returns the index of a ticket's hold, or nil.
---@param record Record
---@param ticket string
---@return integer?
local function findListed(record, ticket)
  local at = 0
  while record.list do
    at = string.find(record.list[TAIL], ticket, at + 1, true)
    if not at then return nil end
    if at % LISTED_HOLD_SIZE == 1 then return (at - 1) / LISTED_HOLD_SIZE end
  end
end

---@param record Record
---@param index integer
local function removeListed(record, index)
  local list = record.list
  local _, _, reserve = listed(record, index)
  list[USED] = max(list[USED] - reserve, 0)
  list[TAIL] = sub(list[TAIL], 1, index * LISTED_HOLD_SIZE) .. sub(list[TAIL], (index + 1) * LISTED_HOLD_SIZE + 1)
  if list[TAIL] == '' then record.list = nil end
end
