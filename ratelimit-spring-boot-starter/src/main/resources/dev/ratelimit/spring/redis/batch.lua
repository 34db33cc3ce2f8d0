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
