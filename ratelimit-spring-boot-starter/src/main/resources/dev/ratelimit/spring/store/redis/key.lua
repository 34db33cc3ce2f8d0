-- The rules of one key, as KeyState.java describes them. An operation has its key's `state`, its `limits`, and at each
-- limit's position that limit's use.

local TAKE, TRY, PEEK = 0, 1, 3
local GRANTED, FITS, BUSY, REFUSED = 0, 1, 2, 3

-- Returns the first moment at which all limits but the leaky buckets have room for so many permits.
local function roomAt(operation, permits)
  local limits, at = operation.limits, now
  for i = 1, permits > 0 and #limits or 0 do
    local limit = limits[i]
    if not limit.leaky then
      at = permits > limit.burst and NEVER or at < NEVER and limit.algorithm.fits(operation[i], limit, permits, at) or at
    end
  end
  return at
end

-- Returns the first moment at which an acquire fits. Until the others of its call are known to fit too, it takes nothing.
local function plan(request)
  local state, limits, cost, holding = request.state, request.limits, request.cost, request.hold ~= 0
  if cost > limits.maxCost then
    return NEVER
  elseif cost == 0 then
    return now
  end
  local takes = request.code <= TRY and state.bannedUntil <= now
  local at = (holding or state.held > 0) and roomAt(request, state.held + cost) or now
  for i = 1, at < NEVER and #limits or 0 do
    local use, limit, movesAt = request[i], limits[i], nil
    if takes and hasOtherRate(use, limit) and (limit.leaky or not holding) then
      movesAt = bucket.move(use, limit, cost, request.maxWaitNow)
      state.changed = state.changed or not movesAt
    end
    at = movesAt and max(at, movesAt) or limit.algorithm.fits(use, limit, cost, at)
  end
  return at
end

local function fitsInTime(request)
  return request.at <= now + request.maxWaitNow and request.state.bannedUntil <= now
end

-- A lease leaves half of what there is to other instances. A leaky bucket stores nothing, and lends a millisecond's flow.
local function spare(request)
  local limits, wanted = request.limits, request.lease
  for i = 1, #limits do
    local limit = limits[i]
    local there = limit.leaky and limit.permits * 1000 / limit.period
      or (limit.algorithm.remaining(request[i], limit, now) - request.cost) / 2
    wanted = min(wanted, max(0, floor(there)))
  end
  return wanted
end

-- A leaky bucket is charged for a lease after the batch, whose other requests would otherwise find their turns taken.
local loans = {}

-- Takes or holds the permits of an acquire that fits, and returns how many.
local function grant(request)
  local limits, cost, at = request.limits, request.cost, request.at
  local leased = request.lease > 0 and at == now and spare(request) or 0
  for i = 1, #limits do
    local limit = limits[i]
    if limit.leaky then
      bucket.spend(request[i], limit, cost, at)
      loans[#loans + 1] = leased > 0 and { use = request[i], limit = limit, permits = leased } or nil
    elseif request.hold == 0 then
      limit.algorithm.spend(request[i], limit, cost + leased, at)
    end
  end
  if request.hold ~= 0 then
    addHold(request.state, request.hold, cost, now + holdLife)
  end
  request.state.changed = true
  return cost + leased
end

local function waitsOnlyForPending(request)
  local pending = pendingPermits(request.state)
  for i = 1, pending > 0 and #request.limits or 0 do
    local limit = request.limits[i]
    if max(0, limit.algorithm.remaining(request[i], limit, now)) + pending < request.cost then
      return false
    end
  end
  return pending > 0
end

-- Returns the status and the wait of an acquire that takes nothing, and starts its key's ban if it is over the limit.
local function withhold(request)
  local state = request.state
  if request.cost > request.limits.maxCost then
    return REFUSED, NEVER
  elseif fitsInTime(request) then
    return FITS, request.at - now
  end
  local overLimit = (state.held > 0 and roomAt(request, request.cost) or request.at) - now - request.maxWait
  if state.bannedUntil <= now then
    if overLimit <= 0 or waitsOnlyForPending(request) then
      return BUSY, 0
    elseif request.ban > 0 and request.code ~= PEEK then
      state.bannedUntil, state.changed = now + max(request.ban, overLimit), true
    end
  end
  return REFUSED, max(overLimit, state.bannedUntil - now)
end

-- Returns what one limit has left, its wait for the next permit and its time until whole, as if holds were charged.
local function quota(use, limit, allHeld, at)
  local algorithm, held = limit.algorithm, limit.leaky and 0 or allHeld
  local remaining, nextAt = algorithm.remaining(use, limit, at) - held, at
  if remaining <= 0 then
    remaining = 0
    nextAt = held >= limit.burst and algorithm.freshAfter(use, limit, 1, at) or algorithm.fits(use, limit, held + 1, at)
  end
  local fresh = held > 0 and algorithm.freshAfter(use, limit, held, at) or use.fresh
  return remaining, nextAt - at, fresh > at and fresh - at or 0
end

-- Only the state that paid gives a refund, so that one made after a reset gets nothing.
local function settle(operation)
  local state, limits = operation.state, operation.limits
  if operation.hold ~= 0 then
    removeHold(state, operation.hold)
  end
  for i = 1, #limits do
    local use, limit = operation[i], limits[i]
    local owed = operation.permits - ((operation.hold == 0 or limit.leaky) and operation.granted or 0)
    if owed > 0 then
      if hasOtherRate(use, limit) then
        bucket.move(use, limit, 1, 0)
      end
      limit.algorithm.spend(use, limit, limit.algorithm == bucket and bearableDebt(use, limit, owed) or owed, now)
    elseif owed < 0 and operation.serial == state.serial then
      limit.algorithm.refund(use, limit, -owed, { cost = operation.granted, at = operation.at, fresh = operation.fresh[i] })
    end
  end
  state.changed = true
end

local function renew(operation)
  local permits = removeHold(operation.state, operation.hold)
  if permits then
    addHold(operation.state, operation.hold, permits, now + holdLife)
  end
end

