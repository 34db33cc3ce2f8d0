-- The token bucket and the leaky bucket. At the moment a the debt was b permits, and c permits drain in each period.
-- Keeping the debt in permits, and not as a time, means that no rounding adds up, whatever the rate.
local bucket = {}

local function tolerated(limit, cost)
  return limit.leaky and 0 or limit.burst - cost
end

local function owe(meter, limit, since, debt, rate)
  meter.a, meter.b, meter.c = since, debt, rate
  meter.fresh = since + ceil(debt * limit.period / rate)
end

function bucket.fits(meter, limit, cost, earliest)
  if meter.fresh <= earliest then
    return earliest
  end
  local drain = (meter.b - tolerated(limit, cost)) * limit.period / meter.c
  -- A batch shares one reading of the clock. Rounding down lets a fast leaky bucket pass all of a microsecond's turns.
  local at = meter.a + (limit.leaky and floor(drain) or ceil(drain))
  return at > earliest and at or earliest
end

function bucket.spend(meter, limit, cost, at)
  if meter.fresh <= now or meter.fresh < at then
    owe(meter, limit, at, cost, limit.permits)
  else
    local periods = floor((now - meter.a) / limit.period)
    owe(meter, limit, meter.a + periods * limit.period, meter.b - periods * meter.c + cost, meter.c)
  end
end

function bucket.remaining(meter, limit, at)
  if limit.leaky then
    return bucket.fits(meter, limit, 1, at) == at and 1 or 0
  elseif meter.fresh <= at then
    return limit.burst
  end
  local whole = floor(meter.b)
  return limit.burst - whole + floor((at - meter.a) * meter.c / limit.period - (meter.b - whole))
end

function bucket.giveBack(meter, limit, permits, take)
  if meter.fresh <= now then
    return
  end
  -- The rate may have risen since the take, which brings a leaky bucket's turn forward. Its start was rounded down.
  local refilledAt = take.fresh
  if limit.leaky then
    refilledAt = min(refilledAt, take.at + 1 + ceil(take.cost * limit.period / meter.c))
  end
  local unrefilled = refilledAt - now
  -- A slot in the middle of a queue stays empty: the last one would be given out twice in its place.
  local queuedBehind = meter.fresh > refilledAt and (take.at > now or limit.leaky)
  if unrefilled <= 0 or queuedBehind then
    return
  elseif permits * limit.period <= unrefilled * meter.c then
    owe(meter, limit, meter.a, meter.b - permits, meter.c)
  else
    owe(meter, limit, meter.a - unrefilled, meter.b, meter.c)
  end
end

-- Carries the debt over to another rate, or else returns the moment to refuse until. A faster rate takes over at once,
-- and a slower one when it can grant the cost in time, so that a big allowance is not paid off at a small one's rate.
function bucket.move(meter, limit, cost, patience)
  if limit.permits < meter.c then
    local bearable = tolerated(limit, cost) + floor(patience * 1000 / ceil(limit.period * 1000 / limit.permits))
    local movesAt = meter.a + ceil((meter.b - bearable) * limit.period / meter.c)
    if movesAt > now then
      return movesAt + patience
    end
  end
  owe(meter, limit, now, meter.b - (now - meter.a) * meter.c / limit.period, limit.permits)
end
