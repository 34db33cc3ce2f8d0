-- Runs a batch of calls in order. ScriptCodec.java and PackedLimits.java are the other end of these formats.
--
-- KEYS has the key of each operation. ARGV[1] has a random number, the life of a hold, the longest wait that any
-- operation allows, and then the operations. The other arguments are the lists of limits that they refer to.
--
-- An operation starts with the position of its limits, its code, whether its policy has holds, how many acquires its
-- call has if it is the first of them, its permits, and its hold's id or 0. Four more numbers follow:
--
--   an acquire   its longest wait, its longest wait now, the length of a ban, the lease that it wants
--   SETTLE       the permits granted, the payer's serial, the moment of the grant, and 0. Then come the moments at which
--                each limit was to be fresh.
--
-- The reply is the time, and then for each acquire its status, its wait, the permits granted, the permits held, the
-- state's serial and a quota for each limit. If the limits' calendar windows do not cover the time, nothing runs and the
-- reply is the time negated.

local SETTLE, RENEW, RESET = 4, 5, 6
local OPERATION, OPERATION_BYTES = '<HBBHdddddd', 54

local allLimits, states, operations = {}, {}, ARGV[1]
for i = 2, #ARGV do
  local packed, limits, position = ARGV[i], { maxCost = NEVER }, 1
  while position <= #packed do
    local id, permits, burst, period, edges
    id, permits, burst, period, edges, position = unpack('<ddddH', packed, position)
    local limit = {
      id = id, permits = permits, burst = burst, period = period,
      algorithm = algorithmOf(id), leaky = id % 10 == LEAKY_BUCKET,
    }
    if edges > 0 then
      limit.edges = { unpack('<' .. string.rep('d', edges), packed, position) }
      position = table.remove(limit.edges)
      if now < limit.edges[1] or now + longestWait >= limit.edges[edges] then
        return pack('<d', -now)
      end
    end
    limits[#limits + 1], limits.maxCost = limit, min(limits.maxCost, burst)
  end
  allLimits[i - 1] = limits
end

-- Returns the state of an operation's key, and puts its uses in hand.
local function open(index, limits, hasHolds)
  local key = KEYS[index]
  local state = states[key]
  if not state then
    state = loadState(key, random + index)
    states[key] = state
  end
  if hasHolds and not state.holds then
    loadHolds(state)
  end
  for i = 1, #limits do
    local id, first = limits[i].id, state[1]
    uses[i] = first and first.id == id and first or useOf(state, id)
  end
  return state
end

-- Returns whether all acquires of a call that have to be granted would be.
local function allFit(firstIndex, count, start)
  for i = 0, count - 1 do
    local which, code, holds, _, cost, hold, _, maxWaitNow = unpack(OPERATION, operations, start + i * OPERATION_BYTES)
    local limits = allLimits[which]
    local state = open(firstIndex + i, limits, holds == 1)
    if code == TAKE and (state.bannedUntil > now or fitsAt(state, limits, cost, hold, true, maxWaitNow) > now + maxWaitNow) then
      return false
    end
  end
  return true
end

local reply, replied, callFits, position = { pack('<d', now) }, 1, true, firstOperation
for index = 1, #KEYS do
  local which, code, holds, acquires, cost, hold, maxWait, maxWaitNow, ban, lease = unpack(OPERATION, operations, position)
  if acquires > 0 then
    callFits = acquires == 1 or allFit(index, acquires, position)
  end
  position = position + OPERATION_BYTES
  local limits = allLimits[which]
  if code == RESET then
    call('DEL', KEYS[index])
    states[KEYS[index]] = nil
  end
  local state = open(index, limits, holds == 1)

  if code < SETTLE then
    local banned = state.bannedUntil > now
    local takes = code <= TRY and not banned
    local at = fitsAt(state, limits, cost, hold, takes, maxWaitNow)
    local status, wait, permits = GRANTED, at - now, 0
    if banned or wait > maxWaitNow then
      status, wait = refuse(state, limits, cost, at, maxWait, code == PEEK and 0 or ban)
      at, banned = now, state.bannedUntil > now and wait < NEVER
    elseif takes and callFits then
      permits = grant(state, limits, cost, hold, lease, at)
    else
      status, at = FITS, now
    end
    local held = state.held
    for i = 1, #limits do
      local remaining, nextIn, reset = quota(uses[i], limits[i], held, at)
      if banned then
        remaining, nextIn, reset = 0, wait, max(reset, wait)
      end
      replied = replied + 1
      reply[replied] = i > 1 and pack('<ddd', remaining, nextIn, reset)
        or pack('<Bddddddd', status, wait, permits, held, state.serial, remaining, nextIn, reset)
    end
  elseif code == SETTLE then
    local take = { unpack('<' .. string.rep('d', #limits), operations, position) }
    take.cost, take.serial, take.at = unpack('<ddd', operations, position - 32)
    position = table.remove(take)
    settle(state, limits, hold, cost, take)
  elseif code == RENEW and removeHold(state, hold) then
    addHold(state, hold, cost, now + holdLife)
  end
end

for i = 1, #loans do
  bucket.spend(loans[i].use, loans[i].limit, loans[i].permits, now)
end
for _, state in pairs(states) do
  if state.changed then
    saveState(state)
  end
end
return table.concat(reply)
