-- The records that the present call has opened, in order and by key.
---@type Record[], integer, Record[]
local book, bookSize, opened = {}, 0, {}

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

---@type table<string, integer>?
local keysByName

--- Opens a record that the batch may not have named. It has the hash tag of one that it has.
---@param name string
---@return Record?
local function openByName(name)
  if not keysByName then
    keysByName = {}
    names = { unpack(KEYS) }
    for key, known in ipairs(names) do keysByName[known] = key end
  end
  if not keysByName[name] then
    local key = #names + 1
    names[key] = name
    keysByName[name] = key
    stored[key] = redis.call('MGET', name)[1]
  end
  return open(keysByName[name])
end

---@param record Record
---@return Extras
local function extrasOf(record)
  local key = record.key
  extras[key] = extras[key] or {}
  return extras[key]
end

--- Hands the changed records on to later calls and to the final write, and empties the book.
local function closeBook()
  for i = 1, bookSize do
    local record = book[i]
    local key = record.key
    opened[key] = nil
    if record.changed then
      stored[key], newExpiries[key] = encode(record)
      oldExpiries[key] = oldExpiries[key] or record.oldExpiry
      local ban = byte(ARGV[5], key) == EVICTABLE and find(record, ID_OPERATOR_BAN)
      if ban then extrasOf(record).operatorBan = ban[EXPIRES] > now end
    end
  end
  bookSize = 0
end

-- A record's set is a sorted set whose scores are all 0. Unlike a record, it is
-- written at once.

---@type boolean?
local setsAllowed

--- Reports whether the user's ACL allows the commands for sets.
---@return boolean
local function hasSets()
  if setsAllowed == nil then setsAllowed = type(redis.pcall('PTTL', KEYS[1])) == 'number' end
  return setsAllowed
end

--- Returns up to limit members m with from <= m < to.
---@param record Record
---@param from string
---@param to string
---@param limit integer
---@return string[]
local function members(record, from, to, limit)
  return redis.call('ZRANGE', names[record.key] .. SET_SUFFIX, '[' .. from, '(' .. to, 'BYLEX', 'LIMIT', '0', limit)
end
