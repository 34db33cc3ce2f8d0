-- A state is all that is known of one key: a list of uses, its ban and its holds. It is read once for a batch, and
-- written once at the end if it changed. docs/architecture.md describes the format.

-- A limit's id ends in one of these digits.
local LEAKY_BUCKET, FIXED_WINDOW, SLIDING_WINDOW = 2, 3, 4

-- Each run of the script makes its functions anew, so the window algorithms are made only for a batch that needs them.
local algorithms = { bucket, bucket, false, false, false }

local function algorithmOf(id)
  local digit = id % 10
  algorithms[digit] = algorithms[digit]
    or digit == FIXED_WINDOW and fixedWindowAlgorithm()
    or digit == SLIDING_WINDOW and slidingWindowAlgorithm()
    or slidingCounterAlgorithm()
  return algorithms[digit]
end

-- The time of the last write is stored in half minutes, because 0.1.0 stores it so, rounded down, in the same place.
local HALF_MINUTE, SMALL_STEP = 30000000, 1000000

local function loadState(key, newSerial)
  local packed = call('HGET', key, 'state') or pack('<dddddd', newSerial, 0, 0, 0, 0, 0)
  local serial, expires, bannedUntil, halfMinute, newer, older, position = unpack('<dddddd', packed)
  -- The nil makes room for the first use, which spares the table a rehash.
  local state = { nil, key = key, serial = serial, expires = expires, bannedUntil = bannedUntil, held = 0, changed = false }
  if newer + older > 0 and now < (halfMinute + 2) * HALF_MINUTE then
    state.pending = { halfMinute, newer, older }
  end
  while position <= #packed do
    local id, fresh, first, second, third
    id, fresh, first, second, third, position = unpack('<ddddd', packed, position)
    state[#state + 1] = { first, second, third, id = id, fresh = fresh, key = key }
    if id > 0 and id < 10 then
      state.hasStanding = true
    end
  end
  -- If the clock has gone back, no time counts as having passed since the last write. This is no function of its own,
  -- because each run of the script would pay for making it.
  if halfMinute * HALF_MINUTE > now + SMALL_STEP then
    local by = floor(halfMinute) * HALF_MINUTE + floor(halfMinute % 1 * HALF_MINUTE + 0.5) - now
    for _, use in ipairs(state) do
      local digit = use.id % 10
      if algorithms[digit] == bucket then
        use[SINCE], use.fresh = use[SINCE] - by, use.fresh - by
      elseif algorithms[digit] ~= nil then
        algorithmOf(use.id).rewind(use, by)
      else
        use.fresh = use.fresh - by
      end
    end
    loadHolds(state, by)
    state.pending = state.pending and { floor(now / HALF_MINUTE), newer, older }
    state.bannedUntil, state.changed = max(0, bannedUntil - by), true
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

local function saveState(state)
  local key, matters = state.key, state.bannedUntil
  -- A use with the id 0 stands for the holds, so that a script that does not read them still keeps their key.
  if state.holdsChanged then
    useOf(state, 0).fresh = state.held > 0 and now + holdLife or 0
  end
  for i = 1, #state do
    matters = state[i].fresh > matters and state[i].fresh or matters
  end
  if matters <= now then
    call('DEL', key)
    return
  end
  -- In whole seconds, so that a busy key seldom needs a new expiry.
  local expires, halfMinute, newer, older = ceil(matters / 1000000), now / HALF_MINUTE, 0, 0
  if state.pending then
    halfMinute, newer, older = state.pending[1], state.pending[2], state.pending[3]
  end
  local packed = pack('<dddddd', state.serial, expires, state.bannedUntil, halfMinute, newer, older)
  for i = 1, #state do
    local use = state[i]
    if use.fresh > now then
      packed = packed .. pack('<ddddd', use.id, use.fresh, use[1], use[2], use[3])
    end
    if use.id % 10 == SLIDING_WINDOW then
      algorithmOf(use.id).save(use)
    end
  end
  call('HSET', key, 'state', packed)
  if state.holdsChanged then
    saveHolds(state)
  end
  if expires ~= state.expires then
    call('EXPIREAT', key, expires)
  end
end

