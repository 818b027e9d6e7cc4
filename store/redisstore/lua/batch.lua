local PLAIN, TXN_SIZE, CHARGE_SIZE = 3, 11, 21
-- Records expire on a grid, so that most writes can keep the expiry that they find.
local EXPIRY_GRID = 10000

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

---@type (fun(at: integer): string)?, (fun(record: Record): string, integer)?
local inFull, encode
local at, size = 1, #input
while at <= size do
  local kind, count, key, terms, cost = unpackFrom('<BI2I2I2I6', input, at + 8)
  if kind == PLAIN and quickly(count, key, terms, cost, at + TXN_SIZE + CHARGE_SIZE, replied + 1) then
    replied = replied + count
  else
    if not inFull then inFull, encode = loadFullPath() end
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
