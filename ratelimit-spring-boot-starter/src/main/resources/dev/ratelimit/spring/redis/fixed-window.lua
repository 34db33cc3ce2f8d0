-- The fixed window from a to b has a count of c.
local fixedWindow = {}

-- Lua knows no calendar, so a limit of days or months brings the edges of its windows along.
local function windowAround(limit, at)
  local edges = limit.edges
  if not edges then
    local start = at - at % limit.period
    return start, start + limit.period
  end
  local i = 2
  while edges[i] <= at do
    i = i + 1
  end
  return edges[i - 1], edges[i]
end

function fixedWindow.fits(meter, limit, cost, earliest)
  return max(earliest, meter.c + cost > limit.permits and meter.b or meter.a)
end

function fixedWindow.spend(meter, limit, cost, at)
  if at >= meter.b then
    meter.a, meter.b = windowAround(limit, at)
    meter.c = 0
  end
  meter.c, meter.fresh = meter.c + cost, meter.b
end

function fixedWindow.remaining(meter, limit, at)
  return at < meter.a and 0 or at < meter.b and limit.permits - meter.c or limit.permits
end

function fixedWindow.giveBack(meter, _, permits, take)
  if take.at >= meter.a and take.at < meter.b and meter.c >= permits then
    meter.c = meter.c - permits
    meter.fresh = meter.c > 0 and meter.b or meter.a
  end
end
