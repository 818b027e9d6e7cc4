-- This file starts the script, and script.go has the order of the others. Words in
-- capitals are constants: constants.go replaces each by its value in Go. Times are
-- Unix milliseconds.
--
-- KEYS     every record of the batch, once each, and then all other keys that it may touch
-- ARGV[1]  the time, or '' for Redis's
-- ARGV[2]  the head, which is read below
-- ARGV[3]  the terms, and ARGV[4] the calls; request.go has their layout
-- ARGV[5]  a byte for each record, which says whether Redis may evict it
-- ARGV[6]  a head for each item, which items.lua reads; then come each one's ID and text

local pack, unpackFrom, sub, byte, concat = struct.pack, struct.unpack, string.sub, string.byte, table.concat
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

---@type integer
local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end

--- Whether this is a cluster, where the index is out of the script's reach; the seconds
--- that an expiring record outlives its last entry; and the time after which nobody
--- awaits a decision, or 0.
---@type integer, integer, integer
local inCluster, expiryMargin, deadline = unpackFrom('<BI6I6', ARGV[2])

---@class Limit
---@field id integer
---@field window integer
---@field count integer
---@field period integer
---@field quickCapacity integer the most usage that needs no look at the details
---@field tick integer the unit of a sliding slot's expiry
---@field width integer the time that one sliding slot covers
---@field starts integer the start of the current calendar window
---@field ends integer its end

---@class Terms: { [integer]: Limit }
---@field stale boolean whether a calendar window was worked out for another time
---@field details string|false what readDetails reads; false once it has

---@param data string
---@return Terms[]
local function readTerms(data)
  local all, at = {}, 1
  while at <= #data do
    local count, details
    count, details, at = unpackFrom('<BI2c0', data, at)
    local terms = { stale = false, details = details }
    for i = 1, count do
      local id, window, rate, capacity, period, first, second
      id, window, rate, capacity, period, first, second, at = unpackFrom('<I4BI6I6I6I6I6', data, at)
      local limit = { id = id, window = window, count = rate, quickCapacity = capacity, period = period }
      if window == SLIDING then
        limit.tick = first
        limit.width = second
      elseif window == CALENDAR then
        limit.starts = first
        limit.ends = second
        terms.stale = terms.stale or now < first or now >= second
      end
      terms[i] = limit
    end
    all[#all + 1] = terms
  end
  return all
end

local allTerms = readTerms(ARGV[3])
local input, keeping = ARGV[4], ARGV[5]

-- A record is known by its index in KEYS, here called its key.
--- Each record as the calls so far have left it.
---@type (string|false)[]
local stored = #keeping > 0 and redis.call('MGET', unpack(KEYS, 1, #keeping)) or {}
--- For each changed record: when it expired before the batch, and when it does now; 0 if it is empty.
---@type integer[], integer[]
local oldExpiries, newExpiries = {}, {}
--- What more the write of a record must do; only the full path asks for any.
---@alias Extras { operatorBan: boolean?, banStarted: boolean?, needsSweep: boolean?, setGrew: boolean? }
---@type Extras[]
local extras = {}
--- Scratch space for joining a record. Its first places exist from the start, as growing a table is slow.
local pieces = { VERSION_BYTE, '', '', '', '', '', '', '' }
--- What addCostQuickly made of each limit's counter: how much is in use, and when it expires.
---@type integer[], integer[]
local newUsages, newEnds = { 0, 0, 0, 0 }, { 0, 0, 0, 0 }
