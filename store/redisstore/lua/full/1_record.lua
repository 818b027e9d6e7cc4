-- The files in this folder are the twin of package ledger, whose comments explain
-- the fields. They are joined, in order, into the body of loadFullPath.

-- Entries are arrays, which cost Lua a quarter of the memory of named fields.
---@alias Entry [integer, integer, integer, integer, string]
local ID, EXPIRES, USED, MARK, TAIL = 1, 2, 3, 4, 5
---@class Record: { [integer]: Entry }
---@field holds Entry?

local ID_HOLDS, ID_BAN, ID_BACKOFF, ID_OPERATOR_BAN = 0, 2, 3, 4
local SLOT, SLOT_SIZE, HOLD, HOLD_SIZE = '<I6I7', 13, '<c8I6I6', 20

---@param id integer
---@param tail string
---@return boolean
local function wholeSlots(id, tail)
  if floor(id / 2 ^ 28) % 4 ~= 0 then return #tail % SLOT_SIZE == 0 end
  local at = 1
  if not string.find(tail, '\255\255', 1, true) then return #tail % 4 == 0 end
  while at + 3 <= #tail do
    at = at + (unpackFrom('<I2', tail, at + 2) == WIDE_AMOUNT and 10 or 4)
  end
  return at == #tail + 1
end

--- Reads the live entries, and raises an error if the data is unreadable.
---@param data string
---@return Record
local function decode(data)
  if byte(data) ~= 1 then error('unknown version') end
  local record, count, at, size = { nil, nil, nil, nil }, 0, 2, #data
  while at <= size do
    local id, expires, used, mark, tail
    id, expires, used, mark, tail, at = unpackFrom('<I4I6I7I6I2c0', data, at)
    if id == ID_HOLDS then
      tail, at = tail .. sub(data, at), size + 1
      if #tail % HOLD_SIZE ~= 0 then error('damaged holds') end
      if expires > now then record.holds = { id, expires, used, mark, tail } end
    elseif tail ~= '' and not wholeSlots(id, tail) then
      error('damaged slots')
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
  local count, expires = 1, 0
  for i = 1, #record do
    local e = record[i]
    local ends, tail = e[EXPIRES], e[TAIL]
    if ends > now then
      count = count + 1
      pieces[count] = pack('<I4I6I7I6I2c0', e[ID], ends, e[USED], e[MARK], #tail, tail)
      if ends > expires then expires = ends end
    end
  end
  local holds = record.holds
  if holds then
    pieces[count + 1] = pack(ENTRY, ID_HOLDS, holds[EXPIRES], holds[USED], holds[MARK], 0)
    pieces[count + 2] = holds[TAIL]
    count, expires = count + 2, max(expires, holds[EXPIRES])
  end
  return concat(pieces, '', 1, count), expires
end

--- Returns the entry with this ID, adding an expired one if there is none.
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
---@param record Record
---@param limits Limit[]
local function arrange(record, limits)
  for i = 1, #limits do
    local e = entry(record, limits[i].id)
    for j = i + 1, #record do
      if record[j] == e then record[i], record[j] = e, record[i] end
    end
  end
end

---@param e Entry
local function clear(e)
  e[EXPIRES], e[USED], e[MARK], e[TAIL] = 0, 0, 0, ''
end
