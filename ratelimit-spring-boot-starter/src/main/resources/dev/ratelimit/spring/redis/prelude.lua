-- The files of this folder are joined into one script. They repeat the arithmetic of ratelimit-core, and a test
-- compares the two on random histories.
--
-- Lua's numbers are doubles, so times are whole epoch microseconds, and numbers travel packed and never as text.
--
-- A limit has an id, permits, a burst and a period. A meter is one key's count under one id: the moment `fresh` from
-- which it equals a new one, and three numbers a, b and c, all 0 at first. Each algorithm is a table of functions:
--
--   fits(meter, limit, cost, earliest)     the first moment from `earliest` on at which the cost fits
--   spend(meter, limit, cost, at)          charges it for such a moment
--   remaining(meter, limit, at)            how many single permits fit; 0 or less means none
--   giveBack(meter, limit, permits, take)  undoes some of a take: its cost, its moment `at`, and `fresh` just after it

local call, pack, unpack = redis.call, struct.pack, struct.unpack
local floor, ceil, max, min = math.floor, math.ceil, math.max, math.min

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
