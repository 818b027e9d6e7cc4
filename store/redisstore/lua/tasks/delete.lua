-- Deletes a record that has ended, with its set, unless it has changed since it was read.
--
-- KEYS[1]  the record, and KEYS[2] its set
-- ARGV[1]  the data that was read; '' if there was none
--
-- Returns 1 if the record is gone.

if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1], KEYS[2])
return 1
