package dev.ratelimit;

/**
 * A bucket's own unit of time: the finest one, of at least a nanosecond, in which a permit refills in a whole number of
 * ticks. A tick is under 2 ns and a period is a whole number of them, so no rate drifts, however awkward.
 */
final class Ticks {

    static final long CENTURY = 100 * 365 * 86_400_000_000_000L;

    /** The ticks in which one permit refills. */
    final long perPermit;

    /** The most permits whose ticks can safely be added to a time. */
    final long maxPermits;

    private final boolean areNanos;
    private final Fraction shortfall;
    private final Fraction excess;

    Ticks(long permits, long periodNanos) {
        perPermit = periodNanos / permits;
        maxPermits = CENTURY / perPermit;
        long leftOver = periodNanos % permits;
        areNanos = leftOver == 0;
        shortfall = new Fraction(leftOver, periodNanos);
        excess = new Fraction(leftOver, periodNanos - leftOver);
    }

    /** Returns the ticks in which so many permits refill, up to a century's worth. */
    long of(long permits) {
        return Math.min(permits, maxPermits) * perPermit;
    }

    /** Returns the last tick that has begun at a moment. */
    long at(long epochNanos) {
        return areNanos ? epochNanos : epochNanos - shortfall.ceilingOf(epochNanos);
    }

    /** Returns the first nanosecond at which a tick has begun. */
    long startOf(long tick) {
        return areNanos ? tick : tick + excess.ceilingOf(tick);
    }
}
