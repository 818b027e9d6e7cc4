-- The records that the present call has opened, in order and by key. A call writes
-- nothing before closeBook, so it can be dropped at any point.
---@type Record[], integer, Record[]
local book, bookSize, opened = {}, 0, {}

--- The place of each name in KEYS.
---@type table<string, integer>
local keysByName = {}
for key = 1, #KEYS do keysByName[KEYS[key]] = keysByName[KEYS[key]] or key end

--- The keys that the present call needs but the batch has not declared, packed for
--- the reply. If there are any, the call is dropped, and sent again with them.
local missing = ''

--- Returns the place of a name in KEYS, or notes it as missing.
---@param name string
---@return integer?
local function declared(name)
  if not keysByName[name] then missing = missing .. pack('<I2c0', #name, name) end
  return keysByName[name]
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

--- Returns up to limit members m of a record's set with from <= m < to. The set is
--- a sorted set whose scores are all 0.
---@param record Record
---@param from string
---@param to string
---@param limit integer -1 for all
---@return string[]
local function members(record, from, to, limit)
  local set = KEYS[record.key] .. SET_SUFFIX
  if not declared(set) then return {} end
  return redis.call('ZRANGE', set, '[' .. from, '(' .. to, 'BYLEX', 'LIMIT', '0', limit)
end
