-- KEYS     every record of the batch, once each
-- ARGV[1]  the time, or '' for Redis's
-- ARGV[2]  seconds that a record outlives its last entry
-- ARGV[3]  the terms, and ARGV[4] the transactions; wire.go has their layout
--
-- All writes come last, so a script that fails has changed nothing.

local CALENDAR, PEEK, SETTLE, PLAIN, REFUND, AMEND = 2, 1, 2, 3, 4, 5
local TXN_SIZE, CHARGE_SIZE = 11, 21
-- Records expire on a grid, so that most writes can keep the expiry that they find.
local EXPIRY_GRID = 10000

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
--- For records that the quick path changed: when they expired before, and do now.
---@type integer[], integer[]
local expiredAt, expiresAt = {}, {}
---@type string[], integer
local reply, replied = { pack('<I6', now) }, 1

--- Tries the charges of a plain transaction from one on, and makes all or none.
--- It replies with each new record, from which the caller reads the standing.
---@return boolean?
---@param left integer
---@param key integer
---@param termsIndex integer
---@param cost integer
---@param at integer where the next charge is
---@param place integer where this one's reply goes
local function quickly(left, key, termsIndex, cost, at, place)
  local terms = allTerms[termsIndex]
  if records[key] ~= nil or terms.stale then return end
  local readable, data, expired, expires = pcall(charged, stored[key], terms, cost)
  if not (readable and data) then return end
  if left > 1 then
    local nextKey, nextTerms, nextCost = unpackFrom('<I2I2I6', input, at)
    -- This turns away a later charge of the same record, which would overwrite this one.
    records[key] = false
    local made = quickly(left - 1, nextKey, nextTerms, nextCost, at + CHARGE_SIZE, place + 1)
    records[key] = nil
    if not made then return end
  end
  reply[place] = data
  -- Terms with no limits write nothing.
  if expires > 0 then stored[key], expiresAt[key], expiredAt[key] = data, expires, expiredAt[key] or expired end
  return true
end

--- Reports whether a record is readable.
---@param key integer
---@return boolean
local function open(key)
  if records[key] == nil then
    local readable, record = pcall(decode, stored[key] or VERSION)
    records[key] = readable and record
  end
  return records[key] ~= false
end

---@type Charge[]
local charges = {}

--- Returns a transaction's status, and after a verdict its standings.
---@param at integer
---@return string
local function inFull(at)
  local ticket, kind, count, status
  ticket, kind, count, at = unpackFrom('<c8BI2', input, at)
  for i = 1, count do
    local charge = charges[i] or {}
    local key, terms, offender, hold, own, alternative
    key, terms, charge.cost, offender, hold, own, alternative, charge.need, at = unpackFrom('<I2I2I6I2BBBI6', input, at)
    terms = allTerms[terms]
    charge.key, charge.offender, charge.terms, charge.hold, charge.own = key, offender, terms, hold == 1, own == 1
    charges[i], charge.alternative = charge, alternative == 1
    if not open(key) or offender > 0 and not open(offender) then
      status = UNREADABLE
    elseif terms.stale then
      status = status or STALE
    end
  end
  return status
      or kind == SETTLE and settle(charges, count, ticket)
      or kind == REFUND and giveBack(charges, count)
      or kind == AMEND and amend(charges[1].key, charges[1].hold, charges[1].own, charges[1].cost)
      or decide(charges, count, ticket, kind == PEEK)
end

local at, size = 1, #input
while at <= size do
  local kind, count, key, terms, cost = unpackFrom('<BI2I2I2I6', input, at + 8)
  if kind == PLAIN and quickly(count, key, terms, cost, at + TXN_SIZE + CHARGE_SIZE, replied + 1) then
    replied = replied + count
  else
    replied = replied + 1
    reply[replied] = inFull(at)
  end
  at = at + TXN_SIZE + count * CHARGE_SIZE
end

local call, margin = redis.call, tonumber(ARGV[2])
for key = 1, #KEYS do
  local data, expires, expired = stored[key], expiresAt[key], expiredAt[key]
  if changed[key] then data, expires = encode(records[key]) end
  if expires == 0 then
    -- Not DEL: Redis checks its memory only at a script's first write, and would
    -- let the rest through after one that frees some.
    call('SET', KEYS[key], VERSION, 'PX', '1')
  elseif expires then
    expires = expires + -expires % EXPIRY_GRID
    if expired and expires == expired + -expired % EXPIRY_GRID then
      call('SET', KEYS[key], data, 'KEEPTTL')
    else
      call('SET', KEYS[key], data, 'EX', string.format('%d', ceil((expires - now) / 1000) + margin))
    end
  end
end

return reply
