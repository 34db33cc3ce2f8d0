-- The files of this folder are joined into one script. They repeat the arithmetic of ratelimit-core, and a test
-- compares the two on random histories.
--
-- Lua's numbers are doubles, so times are whole epoch microseconds, and numbers travel packed and never as text.
--
-- A limit has an id, permits, a burst and a period. A meter is one key's count under one id: the moment `fresh` from
-- which it equals a new one, and three numbers a, b and c, all 0 at first. Each algorithm is a table of functions:
--
--   fits(meter, limit, cost, earliest)     the first moment from `earliest` on at which the cost fits
--   spend(meter, limit, cost, at)          charges it for such a moment
--   remaining(meter, limit, at)            how many single permits fit; 0 or less means none
--   giveBack(meter, limit, permits, take)  undoes some of a take: its cost, its moment `at`, and `fresh` just after it

local call, pack, unpack = redis.call, struct.pack, struct.unpack
local floor, ceil, max, min = math.floor, math.ceil, math.max, math.min

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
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
-- The exact sliding window: a log whose entries are numbered from a up to, but not including, b. An entry is a time
-- and the running total of permits, and c is the total before the first. The entries lie in pages, each a field of the
-- key's hash, so that a long log is neither read nor written whole.
local slidingWindow = {}

local PAGE, ENTRY_BYTES = 32, 16

local function pageName(meter, number)
  return string.format('%.0f:%.0f', meter.id, number)
end

local function page(meter, number)
  meter.pages = meter.pages or {}
  meter.pages[number] = meter.pages[number] or call('HGET', meter.key, pageName(meter, number)) or ''
  return meter.pages[number]
end

local function change(meter, number, content)
  meter.changed = meter.changed or {}
  meter.changed[number] = content
end

local function entry(meter, i)
  if i < meter.a then
    return 0, meter.c
  end
  local time, total = unpack('<dd', page(meter, floor(i / PAGE)), i % PAGE * ENTRY_BYTES + 1)
  return time, total
end

local function totalAt(meter, i)
  local _, total = entry(meter, i)
  return total
end

local function put(meter, i, time, total)
  local number, before = floor(i / PAGE), i % PAGE * ENTRY_BYTES
  local old = page(meter, number)
  meter.pages[number] = old:sub(1, before) .. pack('<dd', time, total) .. old:sub(before + ENTRY_BYTES + 1)
  change(meter, number, meter.pages[number])
end

-- Returns the first entry whose time (column 1) or total (column 2) is at least a value, or else b.
local function firstAtLeast(meter, column, value)
  local low, high = meter.a, meter.b
  local middle = low
  while low < high do
    if select(column, entry(meter, middle)) >= value then
      high = middle
    else
      low = middle + 1
    end
    middle = floor((low + high) / 2)
  end
  return low
end

local function dropPages(meter, first, last)
  for number = first, last do
    change(meter, number, false)
  end
end

function slidingWindow.fits(meter, limit, cost, earliest)
  local mustLapse = totalAt(meter, meter.b - 1) + cost - limit.permits
  if mustLapse <= meter.c then
    return earliest
  end
  return max(earliest, entry(meter, firstAtLeast(meter, 2, mustLapse)) + limit.period)
end

function slidingWindow.spend(meter, limit, cost, at)
  local first = firstAtLeast(meter, 1, now - limit.period + 1)
  dropPages(meter, floor(meter.a / PAGE), floor(first / PAGE) - 1)
  meter.a, meter.c = first, totalAt(meter, first - 1)
  -- Logging a call late, to keep the order, only makes it count for longer.
  local lastTime, total = entry(meter, meter.b - 1)
  put(meter, meter.b, max(at, lastTime), total + cost)
  meter.b, meter.fresh = meter.b + 1, max(at, lastTime) + limit.period
end

function slidingWindow.remaining(meter, limit, at)
  local first = firstAtLeast(meter, 1, at - limit.period + 1)
  return limit.permits - totalAt(meter, meter.b - 1) + totalAt(meter, first - 1)
end

function slidingWindow.giveBack(meter, limit, permits, take)
  local own = take.at + limit.period > now and firstAtLeast(meter, 1, take.at) or meter.b
  while own < meter.b and totalAt(meter, own) - totalAt(meter, own - 1) ~= take.cost do
    own = own + 1
  end
  if own == meter.b then
    return
  end
  local removed = permits == take.cost and 1 or 0
  for i = own, meter.b - 1 - removed do
    local time, total = entry(meter, i + removed)
    put(meter, i, time, total - permits)
  end
  meter.b = meter.b - removed
  if meter.b % PAGE == 0 then
    dropPages(meter, meter.b / PAGE, meter.b / PAGE)
  end
  meter.fresh = entry(meter, meter.b - 1) + limit.period
end

-- Writes the pages that changed, or removes them all once the log has lapsed.
function slidingWindow.save(meter)
  if meter.fresh <= now then
    dropPages(meter, floor(meter.a / PAGE), floor(meter.b / PAGE))
  end
  for number, content in pairs(meter.changed or {}) do
    if content then
      call('HSET', meter.key, pageName(meter, number), content)
    else
      call('HDEL', meter.key, pageName(meter, number))
    end
  end
end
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
-- Runs a batch of requests in order. KEYS has the key of each. ARGV[1] has a random number and then the requests, and
-- the other arguments are the rules that they refer to. Ledger.java and Rule.java are the other end of these formats.

-- Operation 1 takes permits only if they are there now.
local LOOK, QUEUE, SETTLE, RESET = 0, 2, 3, 4
local ALLOWED, REFUSED, SOON, NEVER, OUTDATED = 0, 1, 2, 3, 4

local reply, replied = {}, 0

local function readRule(text)
  local rule = { from = 0, till = math.huge, maxCost = math.huge }
  local position
  rule.ban, rule.provisional, position = unpack('<dB', text)
  while position <= #text do
    local id, permits, burst, period, edges
    id, permits, burst, period, edges, position = unpack('<ddddH', text, position)
    local limit = { id = id, permits = permits, burst = burst, period = period }
    limit.algorithm, limit.leaky = ALGORITHMS[id % 10], id % 10 == LEAKY_BUCKET
    if edges > 0 then
      limit.edges = { unpack('<' .. string.rep('d', edges), text, position) }
      position = table.remove(limit.edges)
      rule.from, rule.till = max(rule.from, limit.edges[1]), min(rule.till, limit.edges[edges])
    end
    rule[#rule + 1], rule.maxCost = limit, min(rule.maxCost, burst)
  end
  return rule
end

-- The meters of the request in hand, in the order of its rule's limits.
local meters = {}

local function answer(account, rule, status, at, wait, leased, banned)
  replied = replied + 1
  reply[replied] = pack('<Bdddd', status, at, wait, account.serial, leased)
  for i = 1, #rule do
    local meter, limit = meters[i], rule[i]
    local remaining, nextIn, reset = 0, wait, meter.fresh > at and meter.fresh - at or 0
    if banned then
      reset = max(reset, wait)
    else
      remaining, nextIn = limit.algorithm.remaining(meter, limit, at), 0
      if remaining <= 0 then
        remaining, nextIn = 0, limit.algorithm.fits(meter, limit, 1, at) - at
      end
    end
    replied = replied + 1
    reply[replied] = pack('<ddd', remaining, nextIn, reset)
  end
end

local function fewestRemaining(rule)
  local fewest = math.huge
  for i = 1, #rule do
    fewest = min(fewest, max(0, rule[i].algorithm.remaining(meters[i], rule[i], now)))
  end
  return fewest
end

-- A lease leaves half of what there is to other instances. A leaky bucket holds nothing, and lends a millisecond's flow.
local function spare(rule, cost, wanted)
  for i = 1, #rule do
    local limit = rule[i]
    local there = limit.leaky and limit.permits * 1000 / limit.period
      or (limit.algorithm.remaining(meters[i], limit, now) - cost) / 2
    wanted = min(wanted, max(0, floor(there)))
  end
  return wanted
end

-- A leaky bucket is charged for a lease after the batch, whose other requests would otherwise find their turns taken.
local loans = {}

-- Budgets.decide describes these rules.
local function decide(account, rule, intent, cost, maxWait, wanted)
  if cost > rule.maxCost then
    return answer(account, rule, NEVER, now, 0, 0)
  elseif now < rule.from or now + maxWait >= rule.till then
    return answer(account, rule, OUTDATED, now, 0, 0)
  end
  local banned = account.bannedUntil > now
  local takes = intent ~= LOOK and not banned
  local latest = intent == QUEUE and now + maxWait or now
  local at = now
  for i = 1, cost > 0 and #rule or 0 do
    local meter, limit, movesAt = meters[i], rule[i], nil
    if takes and limit.algorithm == bucket and meter.fresh > now and meter.c ~= limit.permits then
      movesAt = bucket.move(meter, limit, cost, latest - now)
      account.changed = account.changed or not movesAt
    end
    at = movesAt and max(at, movesAt) or limit.algorithm.fits(meter, limit, cost, at)
  end

  if takes and at <= latest then
    local leased = wanted > 0 and at == now and spare(rule, cost, wanted) or 0
    for i = 1, #rule do
      local limit, permits = rule[i], cost + leased
      if leased > 0 and limit.leaky then
        loans[#loans + 1], permits = { meter = meters[i], limit = limit, permits = leased }, cost
      end
      limit.algorithm.spend(meters[i], limit, permits, at)
    end
    account.flying, account.changed = account.flying + rule.provisional * cost, true
    return answer(account, rule, ALLOWED, at, at - now, leased)
  end

  local beyondQueue = at - now - maxWait
  local flying = account.flying + account.flyingLonger
  if banned then
    return answer(account, rule, REFUSED, now, max(account.bannedUntil - now, beyondQueue), 0, true)
  elseif beyondQueue <= 0 then
    return answer(account, rule, intent == LOOK and ALLOWED or SOON, now, at - now, 0)
  elseif flying > 0 and fewestRemaining(rule) + flying >= cost then
    return answer(account, rule, SOON, now, beyondQueue, 0)
  elseif rule.ban == 0 or intent == LOOK then
    return answer(account, rule, REFUSED, now, beyondQueue, 0)
  end
  account.bannedUntil, account.changed = now + max(rule.ban, beyondQueue), true
  return answer(account, rule, REFUSED, now, account.bannedUntil - now, 0, true)
end

local requests = ARGV[1]

-- Only the account that paid is settled with, so that one made after a reset gets nothing.
local function settle(account, rule, cost, returned, serial, position)
  local take, decidedAt = { cost = cost }, 0
  take.at, decidedAt, position = unpack('<dd', requests, position)
  for i = 1, #rule do
    take.fresh, position = unpack('<d', requests, position)
    if serial == account.serial and returned > 0 then
      rule[i].algorithm.giveBack(meters[i], rule[i], returned, take)
    end
  end
  if serial == account.serial then
    land(account, rule.provisional * cost, decidedAt)
    account.changed = true
  end
  return position
end

local rules, accounts = {}, {}
for i = 2, #ARGV do
  rules[i - 2] = readRule(ARGV[i])
end

local random, position = unpack('<d', requests)
for i = 1, #KEYS do
  local key, ruleIndex, operation, cost, second, third = KEYS[i]
  ruleIndex, operation, cost, second, third, position = unpack('<BBddd', requests, position)
  if operation == RESET then
    call('DEL', key)
    accounts[key] = newAccount(random + i)
  else
    local account, rule = accounts[key] or loadAccount(key, random + i), rules[ruleIndex]
    accounts[key] = account
    for j = 1, #rule do
      meters[j] = meterOf(account, key, rule[j].id)
    end
    if operation == SETTLE then
      position = settle(account, rule, cost, second, third, position)
    else
      decide(account, rule, operation, cost, second, third)
    end
  end
end

for i = 1, #loans do
  bucket.spend(loans[i].meter, loans[i].limit, loans[i].permits, now)
end
for key, account in pairs(accounts) do
  if account.changed then
    saveAccount(account, key)
  end
end
return table.concat(reply)
