-- The files in this folder are the twin of package ledger, whose files of the same
-- names explain them. They are joined, in order, into the body of loadFullPath.

-- An entry is an array, which costs Lua a quarter of the memory of named fields.
-- Its indexes are the constants for the ID, expiry, used, mark and tail.
---@alias Entry [integer, integer, integer, integer, string]

---@class Record: { [integer]: Entry }
---@field key integer
---@field oldExpiry integer
---@field changed boolean
---@field list Entry? the holds that an earlier format listed
---@field totals Totals? those of the set's holds, once they are read
---@field holds table<string, Hold>? those that this call has looked at or made, by ticket
---@field set string|false|nil the name of its set, once the call has used that
---@field claimed integer? what the charges assessed so far need of a balance
---@field events string[]? those that this call records
---@field banStarted boolean?
---@field amended boolean?

--- Reads the live entries, and raises an error if the data is unreadable.
---@param key integer
---@return Record
local function decode(key)
  local data = stored[key] or VERSION_BYTE
  if byte(data) ~= VERSION then error('unknown version') end
  -- A table that has room from the start never has to grow, which is slow.
  local record = { nil, nil, nil, nil, key = key, oldExpiry = 0, changed = false, totals = nil, holds = nil, set = nil }
  local count, at, size = 0, 2, #data
  while at <= size do
    local id, expires, used, mark, tail, rest = unpackFrom('<I4I6I7I6I2c0', data, at)
    at = rest
    if id == ID_HOLD_LIST then
      tail = tail .. sub(data, at)
      at = size + 1
    end
    local needsCheck = tail ~= '' or id < FIRST_LIMIT_ID
    if needsCheck and not tailIsWhole(id, tail) then error('damaged tail') end
    if expires > record.oldExpiry then record.oldExpiry = expires end
    if expires > now and id == ID_HOLD_LIST then
      record.list = { id, expires, used, mark, tail }
    elseif expires > now then
      count = count + 1
      record[count] = { id, expires, used, mark, tail }
    end
  end
  return record
end

--- Returns the live entries and when the last expires; 0 if there are none.
---@param record Record
---@return string, integer
local function encode(record)
  local list = record.list
  local expires = list and list[EXPIRES] or 0
  for i = 1, #record do
    local e = record[i]
    if e[EXPIRES] > expires and e[ID] ~= ID_LABEL then expires = e[EXPIRES] end
  end
  if expires <= now then return VERSION_BYTE, 0 end
  local count = 1
  for i = 1, #record do
    local e = record[i]
    local ends = e[ID] == ID_LABEL and expires or e[EXPIRES]
    if ends > now then
      count = count + 1
      pieces[count] = pack('<I4I6I7I6I2c0', e[ID], ends, e[USED], e[MARK], #e[TAIL], e[TAIL])
    end
  end
  if list then
    pieces[count + 1] = pack('<I4I6I7I6I2', ID_HOLD_LIST, list[EXPIRES], list[USED], list[MARK], 0)
    pieces[count + 2] = list[TAIL]
    count = count + 2
  end
  return concat(pieces, '', 1, count), expires
end

---@param record Record
---@param id integer
---@return Entry?
local function find(record, id)
  for i = 1, #record do
    if record[i][ID] == id then return record[i] end
  end
end

--- Returns the entry with this ID, and adds an expired one if there is none.
---@param record Record
---@param id integer
---@return Entry
local function entry(record, id)
  local count = #record
  for i = 1, count do
    if record[i][ID] == id then return record[i] end
  end
  local e = { id, 0, 0, 0, '' }
  record[count + 1] = e
  return e
end

--- Puts the entries of some limits first, in their order, as the quick path expects.
--- The others keep their order.
---@param record Record
---@param limits Limit[]
local function arrange(record, limits)
  for i = 1, #limits do
    local e = entry(record, limits[i].id)
    local from = i
    while record[from] ~= e do from = from + 1 end
    if from > i then table.insert(record, i, table.remove(record, from)) end
  end
end

---@param e Entry
local function clear(e)
  e[EXPIRES], e[USED], e[MARK], e[TAIL] = 0, 0, 0, ''
end

---@alias Pair { time: integer, amount: integer }

---@param tail string
---@return Pair[]
local function readPairs(tail)
  local list = {}
  for at = 1, #tail, PAIR_SIZE do
    local time, amount = unpackFrom('<I6I7', tail, at)
    list[#list + 1] = { time = time, amount = amount }
  end
  return list
end

---@param list Pair[]
---@return string
local function writePairs(list)
  local packed = {}
  for i, pair in ipairs(list) do
    packed[i] = pack('<I6I7', pair.time, pair.amount)
  end
  return concat(packed)
end
