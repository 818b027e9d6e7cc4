-- An event waits in a sorted set beside its record, in the same slot of a cluster,
-- until the sweeper moves it to its queue.

---@class Event
---@field kind integer
---@field share integer?
---@field capacity integer?
---@field amount integer?
---@field ends integer?
---@field label string?
---@field limit string?

---@param record Record
---@param event Event
local function addEvent(record, event)
  local name, label, limit = KEYS[record.key], event.label or '', event.limit or ''
  local numbers = pack('<BI6I2I6i8I6', event.kind, now, event.share or 0, event.capacity or 0, event.amount or 0, event.ends or 0)
  local texts = pack('<I2c0I2c0I2c0', #name, name, #label, label, #limit, limit)
  record.events = record.events or {}
  record.events[#record.events + 1] = numbers .. texts
  -- Writing the record is what tells the sweeper.
  record.changed = true
end

---@param record Record
---@return string
local function labelOf(record)
  local e = find(record, ID_LABEL)
  return e and e[TAIL] or ''
end

---@param record Record
---@param e Entry the limit's counter
---@param limit Limit
---@param share integer
---@param used integer
local function noteShare(record, e, limit, share, used)
  local notified = entry(record, ID_NOTIFIED)
  local what = share * 2 ^ 32 + limit.id
  local reported = {}
  for _, pair in ipairs(readPairs(notified[TAIL])) do
    if pair.time > now and pair.amount == what then return end
    if pair.time > now then reported[#reported + 1] = pair end
  end
  local hasPeriods = limit.window == FIXED or limit.window == CALENDAR
  local ends = hasPeriods and e[EXPIRES] or now + limit.period
  reported[#reported + 1] = { time = ends, amount = what }
  notified[TAIL] = writePairs(reported)
  notified[EXPIRES] = max(notified[EXPIRES], ends)
  addEvent(record, {
    kind = SHARE_REACHED, label = labelOf(record), limit = limit.name,
    share = share, capacity = limit.capacity, amount = used, ends = ends,
  })
end

---@param charge Charge
---@param limit Limit
---@param left integer
local function noteEndOfCredit(charge, limit, left)
  if left >= lowBalance(charge.credit) then return end
  setLowBalance(charge.credit, ceil(left / 10))
  addEvent(charge.record, {
    kind = CREDIT_EXHAUSTED, label = labelOf(charge.record), limit = limit.name,
    capacity = limit.capacity, amount = creditLeft(charge.credit),
  })
end

---@param charge Charge
local function noteUsage(charge)
  local record = charge.record
  for _, limit in ipairs(charge.terms) do
    local e, inUse = counter(record, limit)
    local reserved = refundable(record, e, limit)
    for at = 1, #limit.shares, SHARE_SIZE do
      local share, threshold = unpackFrom('<I2I6', limit.shares, at)
      if inUse - reserved >= threshold then noteShare(record, e, limit, share, inUse - reserved) end
    end
    local drewCredit = limit.beyond ~= BEYOND_REFUSE and charge.funding == OWN_CREDIT and ofPeriod(record, ID_CREDIT_DRAWN, e) > 0
    if drewCredit and creditLeft(charge.credit) + refundableCredit(charge, e, limit) <= 0 then
      noteEndOfCredit(charge, limit, 0)
    end
  end
end
