package dev.ratelimit;

import java.time.Duration;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * So many permits per period, counted by one {@link Algorithm}, or so many calls in progress. Immutable.
 *
 * <p>A limit allows up to 10<sup>12</sup> permits and 10<sup>9</sup> a second, over a whole number of milliseconds up
 * to a year. A sliding window allows up to 100,000 permits, and a concurrent limit 10,000 calls. Anything else is an {@link IllegalArgumentException}.
 */
public final class Limit {

    /** The most permits that a limit can have. */
    public static final long MAX_PERMITS = 1_000_000_000_000L;

    private static final long MAX_SLIDING_WINDOW_PERMITS = 100_000;
    private static final long MAX_CONCURRENT = 10_000;
    private static final Duration MAX_PERIOD = Duration.ofDays(366);
    private static final String PERIOD_OUT_OF_RANGE = "the period must be from 1 ms to a year";
    private static final String NO_BURST = "only token-bucket has a burst, and this is ";

    /** Allows everything and counts nothing. */
    public static final Limit UNLIMITED =
            new Limit(Long.MAX_VALUE, Duration.ofSeconds(1), 0, Algorithm.TOKEN_BUCKET, 0, ZoneOffset.UTC);

    private final long permits;
    private final Duration period;
    private final int months;
    private final Algorithm algorithm;
    private final long ownBurst;
    private final ZoneId zone;
    private final boolean concurrent;

    final long periodNanos;
    final Ticks ticks;
    final Windows windows;

    Limit(long permits, Duration period, int months, Algorithm algorithm, long ownBurst, ZoneId zone) {
        this(permits, period, months, algorithm, ownBurst, zone, false);
    }

    private Limit(
            long permits,
            Duration period,
            int months,
            Algorithm algorithm,
            long ownBurst,
            ZoneId zone,
            boolean concurrent) {
        this.concurrent = concurrent;
        this.permits = permits;
        this.period = period;
        this.months = months;
        this.algorithm = algorithm;
        this.ownBurst = ownBurst;
        this.zone = zone;
        this.periodNanos = period.toNanos();
        this.ticks = new Ticks(Math.max(1, Math.min(permits, periodNanos)), periodNanos);
        this.windows = Windows.of(period, months, zone);
    }

    /** Returns a token bucket that holds {@code permits} and refills that many each {@code period}. */
    public static Limit of(long permits, Duration period) {
        return of(permits, period, 0, Algorithm.TOKEN_BUCKET);
    }

    static Limit concurrent(long calls) {
        require(calls <= MAX_CONCURRENT, "concurrent allows up to " + MAX_CONCURRENT + " calls");
        return new Limit(calls, Duration.ofSeconds(1), 0, Algorithm.TOKEN_BUCKET, 0, ZoneOffset.UTC, true);
    }

    static Limit ofMonths(long permits, long months) {
        require(months >= 1 && months <= 12, PERIOD_OUT_OF_RANGE);
        return of(permits, Duration.ofDays(30 * months), (int) months, Algorithm.FIXED_WINDOW);
    }

    private static Limit of(long permits, Duration period, int months, Algorithm algorithm) {
        require(period.compareTo(Duration.ofMillis(1)) >= 0 && period.compareTo(MAX_PERIOD) <= 0, PERIOD_OUT_OF_RANGE);
        require(period.toNanos() % 1_000_000 == 0, "the period must be a whole number of milliseconds");
        require(permits >= 0 && permits <= MAX_PERMITS, "permits must be from 0 to 10^12");
        require(permits <= period.toNanos(), "the rate must be at most 10^9 a second");
        return new Limit(permits, period, months, algorithm, 0, ZoneOffset.UTC);
    }

    /**
     * Reads {@code <permits>/<period> [<algorithm>] [burst <n>]}, {@code <n> concurrent} or {@code unlimited}, in any letter case and spacing:
     * {@code 100/min}, {@code 5 per 15 minutes sliding-window}.
     *
     * @throws IllegalArgumentException naming the cause, if the text is not one limit
     */
    public static Limit parse(String text) {
        return LimitGrammar.parseOne(text);
    }

    /** Returns this token bucket holding {@code burst} permits. Its refill rate stays. */
    public Limit withBurst(long burst) {
        require(!isUnlimited() && permits > 0, "a limit that is unlimited or 0 has no burst");
        require(!concurrent, "a concurrent limit has no burst");
        require(algorithm == Algorithm.TOKEN_BUCKET, NO_BURST + algorithm);
        require(burst >= 1 && burst <= MAX_PERMITS, "burst must be from 1 to 10^12");
        require(burst <= ticks.maxPermits, "the burst must refill within 100 years");
        return new Limit(permits, period, months, algorithm, burst, zone);
    }

    /** Returns this limit counted by {@code algorithm}. */
    public Limit withAlgorithm(Algorithm algorithm) {
        if (algorithm == this.algorithm || isUnlimited()) {
            return this;
        }
        require(!concurrent, "a concurrent limit has no algorithm");
        require(months == 0, "a month is always a fixed window; write 30 days to use " + algorithm);
        require(ownBurst == 0, NO_BURST + algorithm);
        require(
                algorithm != Algorithm.SLIDING_WINDOW || permits <= MAX_SLIDING_WINDOW_PERMITS,
                "sliding-window allows up to " + MAX_SLIDING_WINDOW_PERMITS + " permits; use sliding-counter for more");
        return new Limit(permits, period, months, Objects.requireNonNull(algorithm), ownBurst, zone);
    }

    /** Returns this limit with its fixed windows of days or months starting at midnight in {@code zone}. */
    public Limit withZone(ZoneId zone) {
        return isUnlimited() || concurrent
                ? this
                : new Limit(permits, period, months, algorithm, ownBurst, zone.normalized());
    }

    /** Returns the permits per period. */
    public long permits() {
        return permits;
    }

    /** Returns the period, with a calendar month standing as 30 days. */
    public Duration period() {
        return period;
    }

    /** Returns the period in calendar months, or 0 if it is a plain duration. */
    public int months() {
        return months;
    }

    /** Returns how permits are counted. */
    public Algorithm algorithm() {
        return algorithm;
    }

    /** Returns the most permits that one call can take: a token bucket's size, and otherwise {@link #permits}. */
    public long burst() {
        return ownBurst == 0 ? permits : ownBurst;
    }

    /** Returns the zone whose midnight starts a day or month. The default is UTC. */
    public ZoneId zone() {
        return zone;
    }

    /** Returns whether this is {@link #UNLIMITED}. */
    public boolean isUnlimited() {
        return permits == Long.MAX_VALUE;
    }

    /** Returns whether this limits calls in progress. Its period and algorithm then mean nothing. */
    public boolean isConcurrent() {
        return concurrent;
    }

    /** Returns when the fixed window around a moment starts, for a store that keeps its own counts. */
    public long windowStart(long epochNanos) {
        return windows.start(epochNanos);
    }

    /** Returns when the fixed window around a moment ends, which is when the next one starts. */
    public long windowEnd(long epochNanos) {
        return windows.end(epochNanos);
    }

    boolean isBucket() {
        return algorithm == Algorithm.TOKEN_BUCKET || isLeaky();
    }

    boolean isLeaky() {
        return algorithm == Algorithm.LEAKY_BUCKET;
    }

    boolean sharesUsageWith(Limit other) {
        return algorithm == other.algorithm && periodNanos == other.periodNanos && months == other.months;
    }

    private static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new IllegalArgumentException(otherwise);
        }
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Limit that
                && permits == that.permits
                && concurrent == that.concurrent
                && burst() == that.burst()
                && sharesUsageWith(that)
                && zone.equals(that.zone);
    }

    @Override
    public int hashCode() {
        return Objects.hash(permits, burst(), period, months, algorithm, zone);
    }

    /** Returns the limit, without its zone, in the form that {@link #parse} reads. */
    @Override
    public String toString() {
        return LimitGrammar.format(this);
    }
}
