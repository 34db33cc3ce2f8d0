-- For wrk with one connection: calls about 20 times a second, and logs "<sent> <answered> <status>" to the given file.

local ffi = require("ffi")
ffi.cdef [[
  typedef struct { long seconds; int micros; int padding; } moment;
  int gettimeofday(moment *now, void *zone);
]]

local moment = ffi.new("moment")
local log, sent

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) + moment.micros / 1e6
end

function init(args)
  log = assert(io.open(args[1], "w"))
  log:setvbuf("line")
end

function delay()
  return 50
end

function request()
  sent = now()
  return wrk.format()
end

function response(status)
  log:write(string.format("%.6f %.6f %d\n", sent, now(), status))
end
