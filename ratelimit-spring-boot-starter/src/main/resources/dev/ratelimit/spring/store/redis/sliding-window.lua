-- The exact sliding window: a log whose entries are numbered from FIRST up to, but not including, NEXT. An entry is a
-- time and the running total of permits, and LAPSED is the total before the first. The entries lie in pages, each a field
-- of the key's hash, so that a long log is neither read nor written whole.
local function slidingWindowAlgorithm()
  local slidingWindow = {}

  local FIRST, NEXT, LAPSED = 1, 2, 3
  local PAGE, ENTRY_BYTES = 32, 16

  local function pageName(use, number)
    return string.format('%.0f:%.0f', use.id, number)
  end

  local function page(use, number)
    use.pages = use.pages or {}
    use.pages[number] = use.pages[number] or call('HGET', use.key, pageName(use, number)) or ''
    return use.pages[number]
  end

  local function change(use, number, content)
    use.changed = use.changed or {}
    use.changed[number] = content
  end

  local function entry(use, i)
    if i < use[FIRST] then
      return 0, use[LAPSED]
    end
    local time, total = unpack('<dd', page(use, floor(i / PAGE)), i % PAGE * ENTRY_BYTES + 1)
    return time, total
  end

  local function totalAt(use, i)
    local _, total = entry(use, i)
    return total
  end

  local function put(use, i, time, total)
    local number, before = floor(i / PAGE), i % PAGE * ENTRY_BYTES
    local old = page(use, number)
    use.pages[number] = old:sub(1, before) .. pack('<dd', time, total) .. old:sub(before + ENTRY_BYTES + 1)
    change(use, number, use.pages[number])
  end

  -- Returns the first entry whose time (column 1) or total (column 2) is at least a value, or else NEXT.
  local function firstAtLeast(use, column, value)
    local low, high = use[FIRST], use[NEXT]
    local middle = low
    while low < high do
      if select(column, entry(use, middle)) >= value then
        high = middle
      else
        low = middle + 1
      end
      middle = floor((low + high) / 2)
    end
    return low
  end

  local function dropPages(use, first, last)
    for number = first, last do
      change(use, number, false)
    end
  end

  function slidingWindow.fits(use, limit, cost, earliest)
    local mustLapse = totalAt(use, use[NEXT] - 1) + cost - limit.permits
    if mustLapse <= use[LAPSED] then
      return earliest
    end
    return max(earliest, entry(use, firstAtLeast(use, 2, mustLapse)) + limit.period)
  end

  function slidingWindow.spend(use, limit, permits, at)
    local first = firstAtLeast(use, 1, now - limit.period + 1)
    dropPages(use, floor(use[FIRST] / PAGE), floor(first / PAGE) - 1)
    use[FIRST], use[LAPSED] = first, totalAt(use, first - 1)
    -- The log must stay in order, so a call may be logged late. That only makes it count for longer.
    local lastTime, total = entry(use, use[NEXT] - 1)
    put(use, use[NEXT], max(at, lastTime), total + permits)
    use[NEXT], use.fresh = use[NEXT] + 1, max(at, lastTime) + limit.period
  end

  function slidingWindow.remaining(use, limit, at)
    local first = firstAtLeast(use, 1, at - limit.period + 1)
    return limit.permits - totalAt(use, use[NEXT] - 1) + totalAt(use, first - 1)
  end

  function slidingWindow.freshAfter(use, limit, _, at)
    return max(use.fresh, at + limit.period)
  end

  function slidingWindow.refund(use, limit, permits, take)
    local own = take.at + limit.period > now and firstAtLeast(use, 1, take.at) or use[NEXT]
    while own < use[NEXT] and totalAt(use, own) - totalAt(use, own - 1) ~= take.cost do
      own = own + 1
    end
    if own == use[NEXT] then
      return
    end
    local removed = permits == take.cost and 1 or 0
    for i = own, use[NEXT] - 1 - removed do
      local time, total = entry(use, i + removed)
      put(use, i, time, total - permits)
    end
    use[NEXT] = use[NEXT] - removed
    if use[NEXT] % PAGE == 0 then
      dropPages(use, use[NEXT] / PAGE, use[NEXT] / PAGE)
    end
    use.fresh = entry(use, use[NEXT] - 1) + limit.period
  end

  -- Writes the pages that changed, or removes them all once the log has lapsed.
  function slidingWindow.save(use)
    if use.fresh <= now then
      dropPages(use, floor(use[FIRST] / PAGE), floor(use[NEXT] / PAGE))
    end
    for number, content in pairs(use.changed or {}) do
      if content then
        call('HSET', use.key, pageName(use, number), content)
      else
        call('HDEL', use.key, pageName(use, number))
      end
    end
  end

  return slidingWindow
end

