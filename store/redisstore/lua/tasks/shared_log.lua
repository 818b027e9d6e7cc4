-- Adds to a shared log, and reads it.
--
-- KEYS: the newest entry's cursor, and the list of entries, newest first.
-- ARGV: the reader's cursor, the new entry or "", and a random word.
--
-- A cursor is an entry's number and that word, so it fits no entry that was written
-- after a failover lost its own. The list has each entry behind its cursor.
--
-- Returns the newest cursor and the entries after the reader's, or nothing after a gap.
local cursor, entry, word = ARGV[1], ARGV[2], ARGV[3]

---@param text string
---@return integer
local function numberOf(text)
  return tonumber(string.match(text, '^%d+')) or 0
end

local newest = redis.call('GET', KEYS[1]) or ''
-- A new log starts with an entry even if that is "", so that its readers have a cursor.
if entry ~= '' or newest == '' then
  newest = string.format('%d:%s ', numberOf(newest) + 1, word)
  redis.call('LPUSH', KEYS[2], newest .. entry)
  redis.call('LTRIM', KEYS[2], 0, LOG_LENGTH)
  redis.call('SET', KEYS[1], newest)
end
redis.call('PEXPIRE', KEYS[1], LOG_IDLE_TIME)
redis.call('PEXPIRE', KEYS[2], LOG_IDLE_TIME)
if cursor == newest then
  return {newest}
end
if cursor == '' then
  return {newest, newest .. entry}
end

local missed = numberOf(newest) - numberOf(cursor)
if missed < 1 then
  return {}
end
local entries = redis.call('LRANGE', KEYS[2], 0, missed)
local seen = entries[missed + 1]
if not seen or string.sub(seen, 1, #cursor) ~= cursor then
  return {}
end
local reply = {newest}
for i = missed, 1, -1 do
  reply[#reply + 1] = entries[i]
end
return reply
