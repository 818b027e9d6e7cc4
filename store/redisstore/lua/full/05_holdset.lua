---@class Totals
---@field expires integer
---@field reserves integer
---@field nextDue integer
---@field count integer
---@field slots integer
---@field firstGeneration integer
---@field generation integer
---@field latestReserve integer

---@class SetHold
---@field ticket string
---@field state integer
---@field chargedAt integer
---@field reserve integer
---@field due integer
---@field generation integer
---@field daily string the packed keep, record and model; '' for none
---@field member string? as the set has it now
---@field dueMember string?

--- Returns nil if the set has no hold.
---@param record Record
---@return Totals?
local function totalsOf(record)
  if record.totals then return record.totals end
  local e = find(record, ID_HOLD_SET)
  if not e or e[EXPIRES] == 0 then return nil end
  local count, slots, first, generation, latestReserve = unpackFrom('<I4I4I6I6I6', e[TAIL])
  if count == 0 then return nil end
  record.totals = {
    expires = e[EXPIRES], reserves = e[USED], nextDue = e[MARK], count = count, slots = slots,
    firstGeneration = first, generation = generation, latestReserve = latestReserve,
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
  e[TAIL] = pack('<I4I4I6I6I6', t.count, t.slots, t.firstGeneration, t.generation, t.latestReserve)
end

---@param t Totals
---@param h SetHold
---@return boolean
local function counts(t, h)
  return t.count > 0 and h.generation >= t.firstGeneration and h.generation <= t.generation
end

---@param t Totals
---@param h SetHold
---@return boolean
local function givesSlotTo(t, h)
  return t.count > 0 and h.generation == t.generation and h.state <= UNCLAIMED
end

---@param t Totals
---@param h SetHold
local function include(t, h)
  t.count = t.count + 1
  t.nextDue = min(t.nextDue, h.due)
  t.expires = max(t.expires, h.state <= UNCLAIMED and h.due + SETTLE_WITHIN or h.due)
  if givesSlotTo(t, h) then
    t.slots = t.slots + 1
    t.reserves = min(t.reserves + h.reserve, MAX_SUM)
    if h.reserve > 0 then t.latestReserve = max(t.latestReserve, h.chargedAt) end
  end
end

---@param t Totals
---@param h SetHold
local function exclude(t, h)
  if givesSlotTo(t, h) then
    t.slots = max(t.slots - 1, 0)
    t.reserves = max(t.reserves - h.reserve, 0)
  end
  t.count = t.count - 1
end

---@param due integer
---@return string
local function duePrefix(due)
  return DUE_MEMBER .. pack('>I6', due)
end

--- Writes a new or changed hold to the set.
---@param record Record
---@param h SetHold
local function putHold(record, h)
  local set = names[record.key] .. SET_SUFFIX
  local fields = pack('<c8BI6I6I6I6', h.ticket, h.state, h.chargedAt, h.reserve, h.due, h.generation)
  local member = HOLD_MEMBER .. fields .. (h.state == UNCLAIMED and h.daily or '')
  local dueMember = duePrefix(h.due) .. h.ticket
  redis.call('ZADD', set, '0', member, '0', dueMember)
  if h.dueMember and h.dueMember ~= dueMember then
    redis.call('ZREM', set, h.member, h.dueMember)
  elseif h.member and h.member ~= member then
    redis.call('ZREM', set, h.member)
  end
  if byte(ARGV[5], record.key) == EVICTABLE then extrasOf(record).setGrew = true end
end

---@param record Record
---@param h SetHold
local function deleteHold(record, h)
  redis.call('ZREM', names[record.key] .. SET_SUFFIX, h.member, h.dueMember)
end

---@param record Record
---@param h SetHold
local function addToSet(record, h)
  local totals = totalsOf(record) or {
    expires = 0, reserves = 0, nextDue = END_OF_TIME, count = 0, slots = 0,
    firstGeneration = now, generation = now, latestReserve = 0,
  }
  h.generation = totals.generation
  include(totals, h)
  setTotals(record, totals)
  putHold(record, h)
end

---@param record Record
---@param ticket string
---@return SetHold?
local function findInSet(record, ticket)
  local prefix = HOLD_MEMBER .. ticket
  local member = members(record, prefix, prefix .. '\255', 1)[1]
  if not member or #member < SET_HOLD_SIZE then return nil end
  local state, chargedAt, reserve, due, generation, rest = unpackFrom('<BI6I6I6I6', member, #prefix + 1)
  return {
    ticket = ticket, state = state, chargedAt = chargedAt, reserve = reserve, due = due, generation = generation,
    daily = sub(member, rest), member = member, dueMember = duePrefix(due) .. ticket,
  }
end

---@param record Record
---@return boolean
local function hasHolds(record)
  return record.list ~= nil or totalsOf(record) ~= nil
end
