-- KEYS     every record of the batch, once each
-- ARGV[1]  the time, or '' for Redis's
-- ARGV[2]  seconds that a record outlives its last entry
-- ARGV[3]  the terms, and ARGV[4] the transactions; wire.go has their layout
--
-- All writes come last, so a script that fails has changed nothing.

local CALENDAR, PEEK, SETTLE = 2, 1, 2

---@param data string
---@return Terms[]
local function readTerms(data)
  local all, at = {}, 1
  while at <= #data do
    local count, slots, shadow, lease, maxBackoff, banAfter, within, lengths
    count, slots, shadow, lease, maxBackoff, banAfter, within, lengths, at = unpackFrom('<BI2BI6I6I6I6I2c0', data, at)
    local terms = {
      slots = slots, shadowConcurrent = shadow == 1, lease = lease, maxBackoff = maxBackoff,
      banAfter = banAfter, banLengths = lengths, stale = false,
      offences = banAfter > 0 and
          { id = ID_OFFENCES, window = SLIDING, period = within, width = floor(within / SLOTS_PER_PERIOD) },
    }
    for i = 1, count do
      local id, window, isShadow, rate, capacity, period, starts, ends
      id, window, isShadow, rate, capacity, period, starts, ends, at = unpackFrom('<I4BBI6I6I6I6I6', data, at)
      terms[i] = {
        id = id, window = window, shadow = isShadow == 1, count = rate, capacity = capacity,
        period = period, width = floor(period / SLOTS_PER_PERIOD), ends = ends,
      }
      if window == CALENDAR and (now < starts or now >= ends) then terms.stale = true end
    end
    all[#all + 1] = terms
  end
  return all
end

for key, data in ipairs(redis.call('MGET', unpack(KEYS))) do
  if data then
    local readable, record = pcall(decode, data)
    records[key] = readable and record
  else
    records[key] = { nil, nil, nil, nil }
  end
  changed[key] = false
end

local allTerms, input, at, charges = readTerms(ARGV[3]), ARGV[4], 1, {}
while at <= #input do
  local kind, count, ticket, status
  kind, count, ticket, at = unpackFrom('<BI2c8', input, at)
  for i = 1, count do
    local charge = charges[i] or {}
    local key, offender, terms, hold, own
    key, offender, terms, hold, own, charge.cost, charge.need, at = unpackFrom('<I2I2I2BBI6I6', input, at)
    terms = allTerms[terms]
    charge.key, charge.offender, charge.terms, charge.hold, charge.own = key, offender, terms, hold == 1, own == 1
    charges[i] = charge
    if not records[key] or offender > 0 and not records[offender] then
      status = UNREADABLE
    elseif terms.stale then
      status = status or STALE
    end
  end
  if status or kind == SETTLE then
    replyCount = replyCount + 1
    reply[replyCount] = status or settle(charges, count, ticket)
  else
    decide(charges, count, ticket, kind == PEEK)
  end
end

-- Lifetimes repeat, and turning a number into text is slow.
local lifetimes, margin = {}, tonumber(ARGV[2])
for key = 1, #KEYS do
  if changed[key] then
    local data, expires = encode(records[key])
    if expires > 0 then
      local seconds = ceil((expires - now) / 1000) + margin
      lifetimes[seconds] = lifetimes[seconds] or string.format('%d', seconds)
      redis.call('SET', KEYS[key], data, 'EX', lifetimes[seconds])
    else
      -- Not DEL: Redis checks its memory only at a script's first write, and
      -- would let the rest through after one that frees some.
      redis.call('SET', KEYS[key], VERSION, 'PX', '1')
    end
  end
end

return table.concat(reply)
