-- Each changed record is written once, at the end.
--
-- Redis may evict any key that has an expiry. So a record that must not be evicted
-- gets none: the index lists it, and the sweeper deletes it when it has ended.

local call = redis.call

--- Lists a record in the index, for the sweeper to look at when it is due. In a
--- cluster the reply asks the caller to. tasks/index.lua is the twin of this.
---@param name string
---@param due integer
---@param kept boolean
---@param banned boolean
local function addToIndex(name, due, kept, banned)
  if inCluster == 1 then
    reply[1] = reply[1] .. pack('<I6BBI2c0', due, kept and 1 or 0, banned and 1 or 0, #name, name)
    return
  end
  local index = (string.match(name, '^(.-):{') or '') .. INDEX_TAG
  call('ZADD', index .. INDEX_DUE, string.format('%d', due), name)
  if kept then call('ZADD', index .. INDEX_NAMES, '0', name) end
  if banned then call('ZADD', index .. INDEX_BANS, '0', name) end
end

--- Writes a record whose expiry in Redis may have to change.
---@param key integer
---@param expires integer
---@param extra Extras
local function writeWithExpiry(key, expires, extra)
  local name, data = KEYS[key], stored[key]
  local kept = extra.operatorBan or byte(keeping, key) ~= EVICTABLE
  local banned = extra.banStarted or false
  local needsSweep = banned or extra.needsSweep
  if needsSweep then
    addToIndex(name, now, kept, banned)
  elseif kept and call('PTTL', name) ~= -1 then
    addToIndex(name, min(max(expires, now), now + SWEEP_AGAIN), true, false)
  end
  if kept then
    call('SET', name, data)
  elseif expires == 0 then
    -- Not DEL: Redis checks its memory only at a script's first write, and would
    -- let the rest through after one that frees some.
    call('SET', name, data, 'PX', '1')
  else
    local seconds = ceil((expires - now) / 1000) + expiryMargin
    call('SET', name, data, 'EX', string.format('%d', seconds))
  end
  if kept or not extra.setGrew then return end
  local lifetime = expires - now + expiryMargin * 1000
  if call('PTTL', name .. SET_SUFFIX) < lifetime then
    call('PEXPIRE', name .. SET_SUFFIX, string.format('%d', lifetime + SWEEP_AGAIN))
  end
end

local noExtras = {}

---@param key integer
local function write(key)
  -- Records expire on a grid, so that most writes can keep the expiry that they find.
  local before, expires = oldExpiries[key], newExpiries[key]
  expires = expires + -expires % EXPIRY_GRID
  if expires > 0 and expires == before + -before % EXPIRY_GRID and not extras[key] then
    call('SET', KEYS[key], stored[key], 'KEEPTTL')
  else
    writeWithExpiry(key, expires, extras[key] or noExtras)
  end
end

-- An account's record that exists is in the index already, or a scan will list it.
-- So all such records are written by one command.
---@type string[], integer
local arguments, count = {}, 0
for key = 1, #keeping do
  if newExpiries[key] then
    if count < MAX_WRITTEN_TOGETHER and oldExpiries[key] > 0 and byte(keeping, key) == KEPT_BY_NAME and not extras[key] then
      count = count + 1
      arguments[2 * count - 1], arguments[2 * count] = KEYS[key], stored[key]
    else
      write(key)
    end
  end
end
if count > 0 then call('MSET', unpack(arguments)) end

