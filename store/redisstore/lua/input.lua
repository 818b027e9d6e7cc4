-- The script is this file, quick.lua, the folder full and batch.lua, in that order.
-- Times are Unix milliseconds.
--
-- KEYS     every record of the batch, once each
-- ARGV[1]  the time, or '' for Redis's
-- ARGV[2]  seconds that a record outlives its last entry
-- ARGV[3]  the terms, and ARGV[4] the transactions; wire.go has their layout
--
-- All writes come last, so a script that fails has changed nothing.

local pack, unpackFrom, sub, byte, concat = struct.pack, struct.unpack, string.sub, string.byte, table.concat
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

---@type integer
local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end

local VERSION, ENTRY, ID_OFFENCES, WIDE_AMOUNT, MAX_WAIT = '\1', '<I4I6I7I6I2', 1, 65535, 3153600000000
local SLIDING, FIXED, CALENDAR, BUCKET = 0, 1, 2, 3

---@class Limit
---@field id integer
---@field window integer
---@field shadow boolean
---@field count integer
---@field capacity integer
---@field period integer
---@field tick integer the unit of a sliding slot's expiry
---@field width integer the time that one sliding slot covers
---@field ends integer the end of the current calendar window

---@class Terms: { [integer]: Limit }
---@field slots integer
---@field shadowConcurrent boolean
---@field lease integer
---@field banAfter integer
---@field offences Limit|false
---@field banLengths string
---@field maxBackoff integer
---@field stale boolean whether a calendar window was worked out for another time

---@param data string
---@return Terms[]
local function readTerms(data)
  local all, at = {}, 1
  while at <= #data do
    local count, slots, shadow, lease, maxBackoff, banAfter, lengths
    count, slots, shadow, lease, maxBackoff, banAfter, lengths, at = unpackFrom('<BI2BI6I6I6I2c0', data, at)
    local terms = {
      slots = slots, shadowConcurrent = shadow == 1, lease = lease, maxBackoff = maxBackoff,
      banAfter = banAfter, banLengths = lengths, stale = false, offences = false,
    }
    -- With a ban, the counter of offences follows the limits.
    for i = 1, banAfter > 0 and count + 1 or count do
      local id, window, isShadow, rate, capacity, period, a, b
      id, window, isShadow, rate, capacity, period, a, b, at = unpackFrom('<I4BBI6I6I6I6I6', data, at)
      local limit = { id = id, window = window, shadow = isShadow == 1, count = rate, capacity = capacity, period = period }
      if window == SLIDING then
        limit.tick, limit.width = a, b
      elseif window == CALENDAR then
        limit.ends, terms.stale = b, terms.stale or now < a or now >= b
      end
      if i <= count then terms[i] = limit else limit.id, terms.offences = ID_OFFENCES, limit end
    end
    all[#all + 1] = terms
  end
  return all
end

local allTerms, input = readTerms(ARGV[3]), ARGV[4]
--- Each record as it stands, until decide needs it; from then on it is in records.
---@type (string|false)[]
local stored = redis.call('MGET', unpack(KEYS))
---@type (Record|false)[], boolean[]
local records, changed = {}, {}
--- Scratch space for joining a record.
local pieces = { VERSION }
