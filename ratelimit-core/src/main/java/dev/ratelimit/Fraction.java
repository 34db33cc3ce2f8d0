package dev.ratelimit;

import java.math.BigInteger;

/** Exact multiplication by a ratio whose intermediate product does not fit in a {@code long}. */
final class Fraction {

    private final long numerator;
    private final long denominator;

    /** The fraction times 2^64, unsigned, which turns the division into a multiplication. */
    private final long scaled;

    /** Prepares a fraction from 0 up to, but not including, 1. */
    Fraction(long numerator, long denominator) {
        this.numerator = numerator;
        this.denominator = denominator;
        this.scaled = BigInteger.valueOf(numerator)
                .shiftLeft(Long.SIZE)
                .divide(BigInteger.valueOf(denominator))
                .longValue();
    }

    /** Returns this fraction of {@code value}, rounded up. */
    long ceilingOf(long value) {
        long estimate = Math.multiplyHigh(value, scaled) + (scaled < 0 ? value : 0);
        // Both products overflow, but their difference is small and so comes out right.
        long remainder = value * numerator - estimate * denominator;
        return estimate + (remainder > 0 ? 1 : 0) + (remainder > denominator ? 1 : 0);
    }

    /** Returns {@code a * b / divisor} rounded down, for a product under 2^110 and a quotient that fits. */
    static long floorOf(long a, long b, long divisor) {
        long estimate = (long) ((double) a * b / divisor);
        return estimate + Math.floorDiv(a * b - estimate * divisor, divisor);
    }
}
