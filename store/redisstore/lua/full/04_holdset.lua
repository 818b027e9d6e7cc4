---@class Totals
---@field expires integer
---@field count integer
---@field slots integer
---@field reserves integer
---@field nextDue integer
---@field latestReserve integer
---@field since integer

---@class Hold
---@field ticket string
---@field chargedAt integer
---@field reserve integer
---@field due integer
---@field lapsed boolean
---@field refunds boolean
---@field funding integer
---@field since integer
---@field member string? as the set has it now
---@field dueMember string?
---@field ended boolean?

--- Returns nil if the set has no hold.
---@param record Record
---@return Totals?
local function totalsOf(record)
  if record.totals then return record.totals end
  local e = find(record, ID_HOLD_SET)
  if not e or e[EXPIRES] == 0 then return nil end
  local count, slots, since, _, latestReserve = unpackFrom('<I4I4I6I6I6', e[TAIL])
  if count == 0 then return nil end
  record.totals = {
    expires = e[EXPIRES], count = count, slots = slots, reserves = e[USED], nextDue = e[MARK],
    latestReserve = latestReserve, since = since,
  }
  return record.totals
end

---@param record Record
---@param t Totals
local function setTotals(record, t)
  record.changed = true
  local e = entry(record, ID_HOLD_SET)
  if t.count <= 0 then
    record.totals = nil
    clear(e)
    return
  end
  record.totals = t
  e[EXPIRES], e[USED], e[MARK] = t.expires, t.reserves, t.nextDue
  e[TAIL] = pack('<I4I4I6I6I6', t.count, t.slots, t.since, t.since, t.latestReserve)
end

---@param t Totals
---@param h Hold
---@return boolean
local function counts(t, h)
  return t.count > 0 and h.since >= t.since
end

---@param t Totals
---@param h Hold
local function include(t, h)
  t.count = t.count + 1
  t.nextDue = min(t.nextDue, h.due)
  if h.lapsed then
    t.expires = max(t.expires, h.due)
    return
  end
  t.expires = max(t.expires, h.due + (h.refunds and REFUND_WITHIN or SETTLE_WITHIN))
  t.slots = t.slots + 1
  t.reserves = min(t.reserves + h.reserve, MAX_SUM)
  if h.reserve > 0 then t.latestReserve = max(t.latestReserve, h.chargedAt) end
end

---@param t Totals
---@param h Hold
local function exclude(t, h)
  t.count = t.count - 1
  if h.lapsed then return end
  t.slots = max(t.slots - 1, 0)
  t.reserves = max(t.reserves - h.reserve, 0)
end

---@param due integer
---@return string
local function duePrefix(due)
  return DUE_MEMBER .. pack('>I6', due)
end

--- Lets closeBook save a hold with its record.
---@param record Record
---@param h Hold
local function keepOpen(record, h)
  record.holds = record.holds or {}
  record.holds[h.ticket] = h
end

---@param record Record
---@param h Hold
local function addHold(record, h)
  local totals = totalsOf(record)
    or { expires = 0, count = 0, slots = 0, reserves = 0, nextDue = END_OF_TIME, latestReserve = 0, since = now }
  h.since = totals.since
  include(totals, h)
  setTotals(record, totals)
  keepOpen(record, h)
end

---@param record Record
---@param member string
---@return Hold
local function openHold(record, member)
  local ticket, flags, chargedAt, reserve, due, since = unpackFrom('<c8BI6I6I6I6', member, 2)
  local h = {
    ticket = ticket, chargedAt = chargedAt, reserve = reserve, due = due, since = since,
    refunds = bit.band(flags, HOLD_REFUNDS) > 0, lapsed = bit.band(flags, HOLD_LAPSED) > 0,
    funding = floor(flags / HOLD_FUNDING),
    member = member, dueMember = pack('>c1I6c8', DUE_MEMBER, due, ticket),
  }
  keepOpen(record, h)
  return h
end

---@param record Record
---@param ticket string
---@return Hold?
local function readHold(record, ticket)
  local prefix = HOLD_MEMBER .. ticket
  local member = members(record, prefix, prefix .. '\255', '1')[1]
  return member and openHold(record, member)
end

--- Makes a record's set match a hold.
---@param record Record
---@param h Hold
local function saveHold(record, h)
  local set = record.set
  if h.ended then
    if h.member then redis.call('ZREM', set, h.member, h.dueMember) end
    return
  end
  local flags = (h.refunds and HOLD_REFUNDS or 0) + (h.lapsed and HOLD_LAPSED or 0) + h.funding * HOLD_FUNDING
  local member = pack('<c1c8BI6I6I6I6', HOLD_MEMBER, h.ticket, flags, h.chargedAt, h.reserve, h.due, h.since)
  if member == h.member then return end
  local dueMember = pack('>c1I6c8', DUE_MEMBER, h.due, h.ticket)
  redis.call('ZADD', set, '0', member, '0', dueMember)
  if h.member then redis.call('ZREM', set, h.member, h.dueMember ~= dueMember and h.dueMember or h.member) end
  if byte(keeping, record.key) == EVICTABLE then extrasOf(record).setGrew = true end
end
