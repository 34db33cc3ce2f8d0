-- For wrk: each request comes from an address never seen before, and goes to the next of the paths given as arguments.

local paths
local sent = 0

function init(args)
  paths = args
end

function request()
  sent = sent + 1
  local address = string.format("%d.%d.%d.%d",
    10 + bit.rshift(sent, 24), bit.band(bit.rshift(sent, 16), 255), bit.band(bit.rshift(sent, 8), 255), bit.band(sent, 255))
  return wrk.format("GET", paths[sent % #paths + 1], { ["X-Forwarded-For"] = address })
end
