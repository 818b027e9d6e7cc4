---@param e Entry?
---@param keepUntil integer
---@param change fun(pair: Pair)
local function changePairs(e, keepUntil, change)
  if not e then return end
  local list = readPairs(e[TAIL])
  for _, pair in ipairs(list) do change(pair) end
  e[TAIL] = writePairs(list)
  e[EXPIRES] = max(e[EXPIRES], keepUntil)
end

--- Moves a calendar counter to the period that its limit has now.
---@param record Record
---@param limit Limit
local function followCalendar(record, limit)
  local e = find(record, limit.id)
  if not e or e[USED] == 0 then return end
  local oldEnd, newEnd = e[EXPIRES], limit.ends
  if oldEnd == newEnd or e[MARK] >= newEnd then return end
  if e[MARK] < limit.starts then
    newEnd = now
    clear(e)
  else
    e[EXPIRES] = newEnd
  end
  record.changed = record.changed or newEnd > oldEnd

  if limit.beyond ~= BEYOND_REFUSE then
    ---@param period Pair
    local function moveEnd(period)
      if period.time == oldEnd then period.time = newEnd end
    end
    changePairs(find(record, ID_CREDIT_DRAWN), newEnd + EXCESS_MEMORY, moveEnd)
    changePairs(find(record, ID_OVERAGE), newEnd + EXCESS_MEMORY, moveEnd)
  end
  changePairs(find(record, ID_NOTIFIED), newEnd, function(share)
    if share.amount % 2 ^ 32 == limit.id then share.time = newEnd end
  end)
end
