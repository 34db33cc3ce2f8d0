-- The sliding counter. The window that starts at a has a count of c, and the one before it had b.
local slidingCounter = {}

-- Returns the start of the window around a moment, or of the counted one if that is later, and its two counts.
local function countsAt(meter, limit, at)
  local period = limit.period
  if at - meter.a < period then
    return meter.a, meter.b, meter.c
  end
  local start = at - at % period
  return start, start - period == meter.a and meter.c or 0, 0
end

local function count(meter, limit, start, previous, current)
  meter.a, meter.b, meter.c = start, previous, current
  meter.fresh = start + (current > 0 and 2 or previous > 0 and 1 or 0) * limit.period
end

function slidingCounter.fits(meter, limit, cost, earliest)
  local period = limit.period
  local start, previous, current = countsAt(meter, limit, earliest)
  local room = limit.permits - cost - current
  if room < 0 then
    start, previous, room = start + period, current, limit.permits - cost
  end
  return max(earliest, previous <= room and start or start + period - floor(room * period / previous))
end

function slidingCounter.spend(meter, limit, cost, at)
  local start, previous, current = countsAt(meter, limit, at)
  count(meter, limit, start, previous, current + cost)
end

function slidingCounter.remaining(meter, limit, at)
  local start, previous, current = countsAt(meter, limit, at)
  return at < start and 0 or limit.permits - current - previous + floor(previous * (at - start) / limit.period)
end

function slidingCounter.giveBack(meter, limit, permits, take)
  if take.at >= meter.a then
    count(meter, limit, meter.a, meter.b, max(0, meter.c - permits))
  elseif take.at >= meter.a - limit.period then
    count(meter, limit, meter.a, max(0, meter.b - permits), meter.c)
  end
end
