-- The twin of lots.go, and of the sums in credit.go.

---@alias Lot { since: integer, expires: integer, amount: integer }

---@param credit Record|false
---@param id integer
---@return integer
local function sumOf(credit, id)
  local e = credit and find(credit, id)
  return e and e[USED] or 0
end

---@param credit Record
---@param id integer
---@param change integer
local function addToSum(credit, id, change)
  local e = entry(credit, id)
  e[USED] = min(max(e[USED] + change, 0), MAX_SUM)
  e[EXPIRES] = END_OF_TIME
  credit.changed = true
end

--- Returns a balance's lots and spans, or nothing if it has no lot.
---@param credit Record|false
---@return Lot[]?, Pair[]?
local function lotsOf(credit)
  local e = credit and find(credit, ID_LOTS)
  if not e or e[TAIL] == '' then return end
  local list, lots = readPairs(e[TAIL]), {}
  for i = 2, #list, 2 do
    lots[#lots + 1] = { since = list[i - 1].time, expires = list[i].time, amount = list[i].amount }
  end
  return lots, readPairs(entry(credit, ID_SPANS)[TAIL])
end

---@param credit Record
---@param lots Lot[]
---@param spans Pair[]
local function setLots(credit, lots, spans)
  credit.changed = true
  local lotsEntry, spansEntry = entry(credit, ID_LOTS), entry(credit, ID_SPANS)
  if #lots == 0 then
    clear(lotsEntry)
    clear(spansEntry)
    return
  end
  local packed = {}
  for i, lot in ipairs(lots) do
    packed[i] = pack('<I6I7I6I7', lot.since, 0, lot.expires, lot.amount)
  end
  lotsEntry[TAIL], lotsEntry[EXPIRES] = concat(packed), END_OF_TIME
  spansEntry[TAIL], spansEntry[EXPIRES] = writePairs(spans), END_OF_TIME
end

---@param lots Lot[]
---@param span Pair
local function pay(lots, span)
  local rest = span.amount
  for _, lot in ipairs(lots) do
    if rest == 0 then return end
    if lot.since <= span.time and span.time < lot.expires then
      local paid = min(rest, lot.amount)
      lot.amount = lot.amount - paid
      rest = rest - paid
    end
  end
end

---@param credit Record|false
---@return Lot[]?
local function unusedLots(credit)
  local lots, spans = lotsOf(credit)
  if not lots then return end
  for _, span in ipairs(spans) do pay(lots, span) end
  return lots
end

---@param credit Record|false
---@return integer
local function creditLapsed(credit)
  local sum, lots = sumOf(credit, ID_LAPSED), unusedLots(credit)
  for i = 1, lots and #lots or 0 do
    if lots[i].expires <= now then sum = sum + lots[i].amount end
  end
  return sum
end

---@param credit Record|false
---@return integer
local function creditAdded(credit)
  return sumOf(credit, ID_DEPOSITED) - sumOf(credit, ID_CORRECTED)
end

---@param credit Record|false
---@return integer
local function creditLeft(credit)
  return creditAdded(credit) - sumOf(credit, ID_CREDIT_USED) - creditLapsed(credit)
end

---@param spans Pair[]
---@param at integer
---@return integer
local function spanAt(spans, at)
  local i = #spans
  while i > 1 and spans[i].time > at do i = i - 1 end
  return i
end

---@param credit Record
---@param added Lot
local function addLot(credit, added)
  local lots, spans = lotsOf(credit)
  if not lots then lots, spans = {}, { { time = 0, amount = sumOf(credit, ID_CREDIT_USED) } } end
  local place = 1
  while place <= #lots and lots[place].expires <= added.expires do place = place + 1 end
  table.insert(lots, place, added)
  for _, start in ipairs({ added.since, added.expires }) do
    local i = spanAt(spans, start)
    if spans[i].time ~= start then table.insert(spans, i + 1, { time = start, amount = 0 }) end
  end
  setLots(credit, lots, spans)
end

---@param credit Record
---@param change integer
---@param at integer
local function addToSpans(credit, change, at)
  local lots, spans = lotsOf(credit)
  if not lots then return end
  local own = spanAt(spans, at)
  for step = 0, #spans - 1 do
    local span = spans[own + step] or spans[#spans - step]
    local booked = max(change, -span.amount)
    span.amount = min(span.amount + booked, MAX_SUM)
    change = change - booked
  end
  setLots(credit, lots, spans)
end

---@param credit Record
local function closeSpans(credit)
  local lots, spans = lotsOf(credit)
  while lots and #spans > 2 and spans[3].time + REFUND_WITHIN <= now do
    pay(lots, spans[2])
    spans[1].amount = min(spans[1].amount + spans[2].amount, MAX_SUM)
    table.remove(spans, 2)
    while #lots > 0 and lots[1].expires <= spans[2].time do
      addToSum(credit, ID_LAPSED, table.remove(lots, 1).amount)
    end
    setLots(credit, lots, spans)
  end
end

---@param credit Record
---@param mayReturn integer
local function payDebt(credit, mayReturn)
  local lots, spans = lotsOf(credit)
  if not lots then return end
  local unused, debt = unusedLots(credit), -creditLeft(credit) - mayReturn
  for _, lot in ipairs(unused) do
    if lot.expires > now then debt = debt + lot.amount end
  end
  for i, lot in ipairs(lots) do
    if debt > 0 and lot.expires > now then
      local paid = min(debt, unused[i].amount)
      lot.amount = lot.amount - paid
      debt = debt - paid
    end
  end
  setLots(credit, lots, spans)
end

---@param credit Record
---@param change integer
---@param at integer
local function draw(credit, change, at)
  local drawnElsewhere = -change - sumOf(credit, ID_CREDIT_USED)
  if drawnElsewhere > 0 then addToSum(credit, ID_DEPOSITED, drawnElsewhere) end
  addToSum(credit, ID_CREDIT_USED, change)
  addToSpans(credit, change, at)
  closeSpans(credit)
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
