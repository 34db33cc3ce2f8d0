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
