--- Writes what a record has beside it, and hands the record on to later calls and to the final write.
---@param record Record
local function save(record)
  local key = record.key
  if record.holds then
    for _, h in pairs(record.holds) do saveHold(record, h) end
  end
  if record.events then
    for _, event in ipairs(record.events) do redis.call('ZADD', KEYS[key] .. EVENTS_SUFFIX, '0', event) end
  end
  if record.events or record.amended then extrasOf(record).needsSweep = true end
  if record.banStarted then extrasOf(record).banStarted = true end
  local ban = byte(keeping, key) == EVICTABLE and find(record, ID_OPERATOR_BAN)
  if ban then extrasOf(record).operatorBan = ban[EXPIRES] > now end
  stored[key], newExpiries[key] = encode(record)
  oldExpiries[key] = oldExpiries[key] or record.oldExpiry
end

--- Saves the changed records, unless a key is missing, and empties the book. Returns the missing keys.
---@return string
local function closeBook()
  for i = 1, bookSize do
    local record = book[i]
    if record.holds then setOf(record) end
    if record.events then declared(KEYS[record.key] .. EVENTS_SUFFIX) end
  end
  local undeclared = missing
  for i = 1, bookSize do
    local record = book[i]
    opened[record.key] = nil
    if record.changed and undeclared == '' then save(record) end
  end
  bookSize, missing = 0, ''
  return undeclared
end
