// Two bursts, one on each side of a window's start. Each algorithm admits a different share of the second.

export const WINDOW = 5_000;

// Earlier, and the token bucket and the sliding window would have recovered. Later, and the bucket would hardly refill.
const EARLIEST = 1_600;
const LATEST = 4_000;
const SECOND_BURST = WINDOW + 1_000;

/** Returns how long after a time, in epoch milliseconds, each burst is due. */
export function burstDelays(now) {
  const windowStart = now - now % WINDOW + (now % WINDOW > LATEST ? WINDOW : 0);
  return [Math.max(0, windowStart + EARLIEST - now), windowStart + SECOND_BURST - now];
}
