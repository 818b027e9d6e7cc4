-- The records that the present call has opened, in order and by key. A call writes
-- nothing before closeBook, so it can be dropped at any point.
---@type Record[], integer, Record[]
local book, bookSize, opened = {}, 0, {}

--- The keys beside records that the batch has declared.
---@type table<string, boolean>
local isDeclared = {}
for key = #keeping + 1, #KEYS do isDeclared[KEYS[key]] = true end

--- The keys that the present call needs but the batch has not declared, packed for
--- the reply. If there are any, the call is dropped, and sent again with them.
local missing = ''

--- Reports whether a key beside a record is declared, and otherwise notes it as missing.
---@param name string
---@return boolean?
local function declared(name)
  if not isDeclared[name] then missing = missing .. pack('<I2c0', #name, name) end
  return isDeclared[name]
end

--- Returns nil if the record is unreadable.
---@param key integer
---@return Record?
local function open(key)
  if opened[key] then return opened[key] end
  closeSum(key)
  local readable, record = pcall(decode, key)
  if not readable then return nil end
  bookSize = bookSize + 1
  book[bookSize] = record
  opened[key] = record
  return record
end

---@param record Record
---@return Extras
local function extrasOf(record)
  local key = record.key
  extras[key] = extras[key] or {}
  return extras[key]
end

--- Returns the name of a record's set, or false if that is not declared.
---@param record Record
---@return string|false
local function setOf(record)
  if record.set == nil then
    local name = KEYS[record.key] .. SET_SUFFIX
    record.set = declared(name) and name or false
  end
  return record.set
end

--- Returns up to limit members m of a record's set with from <= m < to. The set is
--- a sorted set whose scores are all 0.
---@param record Record
---@param from string
---@param to string
---@param limit integer|string -1 for all. Redis is slow to turn a number into text.
---@return string[]
local function members(record, from, to, limit)
  local set = setOf(record)
  if not set then return {} end
  return redis.call('ZRANGE', set, '[' .. from, '(' .. to, 'BYLEX', 'LIMIT', '0', limit)
end
