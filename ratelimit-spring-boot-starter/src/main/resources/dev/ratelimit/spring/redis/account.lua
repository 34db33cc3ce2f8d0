-- An account is all that is known of one key: a list of meters, its ban, and its permits in flight. It is read once
-- for a batch, and written once at the end if it changed.

-- A meter's id ends in one of these digits.
local ALGORITHMS = { bucket, bucket, fixedWindow, slidingWindow, slidingCounter }
local LEAKY_BUCKET, SLIDING_WINDOW = 2, 4

-- Permits in flight are counted by the half minute in which they left, and forgotten after the next one. So those of
-- an instance that crashed stay charged, but do not hold off a ban for ever.
local FLIGHT = 30000000
local thisFlight = floor(now / FLIGHT)

-- The nil makes room for the first meter, which spares the table a rehash.
local function newAccount(serial)
  return { nil, serial = serial, expires = 0, bannedUntil = 0, flying = 0, flyingLonger = 0, changed = false }
end

local function loadAccount(key, serial)
  local account = newAccount(serial)
  local state = call('HGET', key, 'state')
  if not state then
    return account
  end
  local flight, flying, flyingLonger, position
  account.serial, account.expires, account.bannedUntil, flight, flying, flyingLonger, position =
    unpack('<dddddd', state)
  if flight >= thisFlight then
    account.flying, account.flyingLonger = flying, flyingLonger
  elseif flight == thisFlight - 1 then
    account.flyingLonger = flying
  end
  while position <= #state do
    local id, fresh, a, b, c
    id, fresh, a, b, c, position = unpack('<ddddd', state, position)
    account[#account + 1] = { id = id, fresh = fresh, a = a, b = b, c = c, key = key }
  end
  return account
end

local function meterOf(account, key, id)
  for i = 1, #account do
    if account[i].id == id then
      return account[i]
    end
  end
  local meter = { id = id, fresh = 0, a = 0, b = 0, c = 0, key = key }
  account[#account + 1] = meter
  return meter
end

local function land(account, permits, leftAt)
  local age = thisFlight - floor(leftAt / FLIGHT)
  if age <= 0 then
    account.flying = max(0, account.flying - permits)
  elseif age == 1 then
    account.flyingLonger = max(0, account.flyingLonger - permits)
  end
end

local function saveAccount(account, key)
  local matters = account.bannedUntil
  if account.flying + account.flyingLonger > 0 then
    matters = max(matters, (thisFlight + (account.flying > 0 and 2 or 1)) * FLIGHT)
  end
  local meters = ''
  for i = 1, #account do
    local meter = account[i]
    if meter.fresh > now then
      matters = meter.fresh > matters and meter.fresh or matters
      meters = meters .. pack('<ddddd', meter.id, meter.fresh, meter.a, meter.b, meter.c)
    end
  end
  if matters <= now then
    call('DEL', key)
    return
  end
  -- In whole seconds, so that a busy key seldom needs a new expiry.
  local expires = ceil(matters / 1000000)
  local head =
    pack('<dddddd', account.serial, expires, account.bannedUntil, thisFlight, account.flying, account.flyingLonger)
  call('HSET', key, 'state', head .. meters)
  for i = 1, #account do
    if account[i].id % 10 == SLIDING_WINDOW then
      slidingWindow.save(account[i])
    end
  end
  if expires ~= account.expires then
    call('EXPIREAT', key, expires)
  end
end
