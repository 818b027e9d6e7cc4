local MAX_HOLDS, SETTLE_WITHIN = 10000, 3600000

--- Counts the holds made at or before a time.
---@param tail string
---@param time integer
---@return integer
local function holdsUntil(tail, time)
  local low, high = 0, #tail / HOLD_SIZE
  while low < high do
    local middle = floor((low + high) / 2)
    if unpackFrom('<I6', tail, middle * HOLD_SIZE + 9) > time then high = middle else low = middle + 1 end
  end
  return low
end

---@param record Record
---@param terms Terms
---@return boolean
local function crowded(record, terms)
  local tail = record.holds and record.holds[TAIL] or ''
  local count = #tail / HOLD_SIZE
  return count >= terms.slots and count - holdsUntil(tail, now - terms.lease) >= terms.slots
end

---@param record Record
---@param terms Terms
---@param ticket string
---@param reserve integer
local function addHold(record, terms, ticket, reserve)
  local h = record.holds or { ID_HOLDS, 0, 0, 0, '' }
  local keep, tail = max(terms.lease, SETTLE_WITHIN), h[TAIL]
  local forgotten = max(holdsUntil(tail, now - keep), #tail / HOLD_SIZE + 1 - MAX_HOLDS)
  for i = 0, forgotten - 1 do
    h[USED] = max(h[USED] - unpackFrom('<I6', tail, i * HOLD_SIZE + 15), 0)
  end
  if forgotten > 0 then tail = sub(tail, forgotten * HOLD_SIZE + 1) end
  h[MARK] = max(h[MARK], now)
  h[EXPIRES] = max(h[EXPIRES], h[MARK] + keep)
  h[USED] = min(h[USED] + reserve, MAX_DEBT)
  h[TAIL] = tail .. pack(HOLD, ticket, h[MARK], reserve)
  record.holds = h
end

--- Removes a ticket's hold, and returns its time and reserve; nil if it has none.
---@param record Record
---@param ticket string
---@return integer?, integer?
local function endHold(record, ticket)
  local h, at = record.holds, 0
  if not h then return end
  local tail = h[TAIL]
  repeat
    at = string.find(tail, ticket, at + 1, true)
    if not at then return end
  until at % HOLD_SIZE == 1
  local _, charged, reserve, rest = unpackFrom(HOLD, tail, at)
  h[USED], h[TAIL] = max(h[USED] - reserve, 0), sub(tail, 1, at - 1) .. sub(tail, rest)
  if h[TAIL] == '' then record.holds = nil end
  return charged, reserve
end
