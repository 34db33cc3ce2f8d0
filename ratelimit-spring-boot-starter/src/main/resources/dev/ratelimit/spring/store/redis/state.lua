-- A state is all that is known of one key: a list of uses, its ban and its holds. It is read once for a batch, and
-- written once at the end if it changed. docs/redis.md describes the format.

-- A limit's id ends in one of these digits.
local ALGORITHMS = { bucket, bucket, fixedWindow, slidingWindow, slidingCounter }
local LEAKY_BUCKET, SLIDING_WINDOW = 2, 4

local NONE_PENDING = string.rep('\0', 24)

-- The nil makes room for the first use, which spares the table a rehash.
local function newState(key, serial)
  return {
    nil, key = key, serial = serial, expires = 0, bannedUntil = 0, pending = NONE_PENDING, held = 0, changed = false,
  }
end

local function loadState(key, serial)
  local state = newState(key, serial)
  local packed = call('HGET', key, 'state')
  if packed then
    local position
    state.serial, state.expires, state.bannedUntil, state.pending, position = unpack('<dddc24', packed)
    while position <= #packed do
      local id, fresh, first, second, third
      id, fresh, first, second, third, position = unpack('<ddddd', packed, position)
      state[#state + 1] = { first, second, third, id = id, fresh = fresh, key = key }
    end
  end
  return state
end

local function useOf(state, id)
  for i = 1, #state do
    if state[i].id == id then
      return state[i]
    end
  end
  local use = { 0, 0, 0, id = id, fresh = 0, key = state.key }
  state[#state + 1] = use
  return use
end

-- Release 0.1.0 has no holds. It charges undecided permits at once, and counts them as pending by the half minute in
-- which they were taken, for that half minute and the next.
local function pendingPermits(state)
  local halfMinute, newer, older = unpack('<ddd', state.pending)
  local age = floor(now / 30000000) - halfMinute
  return age <= 0 and newer + older or age == 1 and newer or 0
end

local function saveState(state)
  local key, matters, uses = state.key, state.bannedUntil, ''
  -- A use with the id 0 stands for the holds, so that a script that does not read them still keeps their key.
  if state.holdsChanged then
    useOf(state, 0).fresh = state.held > 0 and now + holdLife or 0
  end
  for i = 1, #state do
    local use = state[i]
    if use.fresh > now then
      matters = use.fresh > matters and use.fresh or matters
      uses = uses .. pack('<ddddd', use.id, use.fresh, use[1], use[2], use[3])
    end
  end
  if matters <= now then
    call('DEL', key)
    return
  end
  -- In whole seconds, so that a busy key seldom needs a new expiry.
  local expires = ceil(matters / 1000000)
  call('HSET', key, 'state', pack('<dddc24', state.serial, expires, state.bannedUntil, state.pending) .. uses)
  for i = 1, #state do
    if state[i].id % 10 == SLIDING_WINDOW then
      slidingWindow.save(state[i])
    end
  end
  if state.holdsChanged then
    saveHolds(state)
  end
  if expires ~= state.expires then
    call('EXPIREAT', key, expires)
  end
end

