-- Runs a batch of calls in order. ScriptCodec.java and PackedLimits.java are the other end of these formats.
--
-- KEYS has the key of each operation. ARGV[1] has a random number, the life of a hold, and then the operations. The
-- other arguments are the lists of limits that they refer to. An operation is the position of its limits, its flags, its
-- code, its cost, its hold's id or 0, and four more numbers:
--
--   an acquire   its longest wait, its longest wait now, the length of a ban, the lease that it wants
--   SETTLE       the permits granted, the final cost, the payer's serial, the moment of the grant; then for each limit
--                when it was to be fresh
--
-- The reply is the time, and for each call whether it ran. If so, each acquire has its status, its wait, the permits
-- granted, the permits held and the state's serial, and then a quota for each limit.

local SETTLE, RENEW, RESET = 4, 5, 6
local ENDS_CALL, HAS_HOLDS = 1, 2

local function readLimits(packed)
  local limits, position = { from = 0, till = NEVER, maxCost = NEVER }, 1
  while position <= #packed do
    local id, permits, burst, period, edges
    id, permits, burst, period, edges, position = unpack('<ddddH', packed, position)
    local limit = { id = id, permits = permits, burst = burst, period = period }
    limit.algorithm, limit.leaky = ALGORITHMS[id % 10], id % 10 == LEAKY_BUCKET
    if edges > 0 then
      limit.edges = { unpack('<' .. string.rep('d', edges), packed, position) }
      position = table.remove(limit.edges)
      limits.from, limits.till = max(limits.from, limit.edges[1]), min(limits.till, limit.edges[edges])
    end
    limits[#limits + 1], limits.maxCost = limit, min(limits.maxCost, burst)
  end
  return limits
end

local allLimits, states = {}, {}
for i = 2, #ARGV do
  allLimits[i - 1] = readLimits(ARGV[i])
end

local reply, replied = { pack('<d', now) }, 1

local function answer(request, callFits)
  local state, limits = request.state, request.limits
  local status, wait, permits, at = GRANTED, request.at - now, 0, request.at
  if callFits and request.code <= TRY and fitsInTime(request) then
    permits = grant(request)
  else
    status, wait = withhold(request)
    at = now
  end
  replied = replied + 1
  reply[replied] = pack('<Bdddd', status, wait, permits, state.held, state.serial)
  for i = 1, #limits do
    local remaining, nextIn, reset = quota(request[i], limits[i], state.held, at)
    if state.bannedUntil > now and wait < NEVER then
      remaining, nextIn, reset = 0, wait, max(reset, wait)
    end
    replied = replied + 1
    reply[replied] = pack('<ddd', remaining, nextIn, reset)
  end
end

-- Runs the changes of one call, and then its acquires: all of them or none.
local function run(operations, count)
  local callFits = true
  for i = 1, count do
    local operation = operations[i]
    local key, code, limits = KEYS[operation.index], operation.code, operation.limits
    if code == RESET then
      call('DEL', key)
      states[key] = newState(key, random + operation.index)
    end
    local state = states[key] or loadState(key, random + operation.index)
    states[key], operation.state = state, state
    if not state.holds and (operation.hasHolds or operation.hold ~= 0) then
      loadHolds(state)
    end
    for j = 1, #limits do
      operation[j] = useOf(state, limits[j].id)
    end
    if code < SETTLE then
      operation.at = plan(operation)
      callFits = callFits and (code ~= TAKE or fitsInTime(operation))
    elseif code == SETTLE then
      settle(operation)
    elseif code == RENEW then
      renew(operation)
    end
  end
  for i = 1, count do
    if operations[i].code < SETTLE then
      answer(operations[i], callFits)
    end
  end
end

-- The tables of one call's operations serve the next call too, which saves making them.
local operations, count, covered, position = {}, 0, true, firstOperation
for index = 1, #KEYS do
  count = count + 1
  local operation = operations[count] or {}
  local which, flags, code, cost, hold, first, second, third, fourth
  which, flags, code, cost, hold, first, second, third, fourth, position = unpack('<HBBdddddd', ARGV[1], position)
  local limits, maxWait = allLimits[which], code < SETTLE and first or 0
  operations[count], operation.index, operation.limits, operation.hasHolds = operation, index, limits, flags >= HAS_HOLDS
  operation.code, operation.cost, operation.hold = code, cost, hold
  if code < SETTLE then
    operation.maxWait, operation.maxWaitNow, operation.ban, operation.lease = first, second, third, fourth
  elseif code == SETTLE then
    operation.granted, operation.permits, operation.serial, operation.at = first, second, third, fourth
    operation.fresh = { unpack('<' .. string.rep('d', #limits), ARGV[1], position) }
    position = table.remove(operation.fresh)
  end
  covered = covered and now >= limits.from and now + maxWait < limits.till
  if flags % 2 == ENDS_CALL then
    replied = replied + 1
    reply[replied] = covered and '\1' or '\0'
    if covered then
      run(operations, count)
    end
    count, covered = 0, true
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
