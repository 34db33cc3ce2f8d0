package dev.ratelimit;

import java.time.ZoneId;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Limits that must all allow a call. With none, everything is allowed. Immutable. */
public final class Limits {

    private static final Comparator<Limit> BY_SIZE =
            Comparator.comparingLong(Limit::permits).thenComparingLong(Limit::burst);

    /** Allows everything. */
    public static final Limits NONE = of();

    final Limit[] each;
    final boolean hasFixedWindow;
    private final List<Limit> list;
    private final @Nullable Limit concurrent;
    private final Limits rates;
    private final @Nullable Limits slots;
    private final int[] ranks;
    private final int longest;
    private final long credit;
    private final long maxCost;
    private final boolean hasLeakyBucket;

    /** Its leaky buckets and its other limits, if it has both kinds. */
    private final @Nullable Map<Boolean, Limits> byLeakiness;

    private Limits(List<Limit> limits) {
        list = limits.stream()
                .filter(limit -> !limit.isUnlimited() && !limit.isConcurrent())
                .distinct()
                .toList();
        each = list.toArray(Limit[]::new);
        concurrent = limits.stream().filter(Limit::isConcurrent).min(BY_SIZE).orElse(null);
        rates = concurrent == null ? this : new Limits(list);
        slots = concurrent == null ? null : of(Limit.of(concurrent.permits(), concurrent.period()));
        ranks = list.stream().mapToInt(limit -> rankAmong(list, limit)).toArray();
        longest = list.stream()
                .max(Comparator.comparing(Limit::period))
                .map(list::indexOf)
                .orElse(-1);
        credit = 0;
        maxCost = concurrent != null && concurrent.permits() == 0 ? -1 : maxCost(each, longest, 0);
        hasFixedWindow = list.stream().anyMatch(limit -> limit.algorithm() == Algorithm.FIXED_WINDOW);
        hasLeakyBucket = list.stream().anyMatch(Limit::isLeaky);
        byLeakiness = !hasLeakyBucket || list.stream().allMatch(Limit::isLeaky)
                ? null
                : list.stream()
                        .collect(Collectors.partitioningBy(
                                Limit::isLeaky, Collectors.collectingAndThen(Collectors.toList(), Limits::new)));
    }

    private Limits(Limits plain, long credit) {
        this.list = plain.list;
        this.each = plain.each;
        this.concurrent = null;
        this.rates = this;
        this.slots = null;
        this.ranks = plain.ranks;
        this.longest = plain.longest;
        this.credit = credit;
        this.maxCost = maxCost(each, longest, credit);
        this.hasFixedWindow = plain.hasFixedWindow;
        this.hasLeakyBucket = plain.hasLeakyBucket;
        this.byLeakiness = plain.byLeakiness;
    }

    private static long maxCost(Limit[] each, int longest, long credit) {
        long most = Long.MAX_VALUE;
        for (int i = 0; i < each.length; i++) {
            most = Math.min(most, each[i].permits() == 0 ? -1 : each[i].burst() + (i == longest ? credit : 0));
        }
        return most;
    }

    /** Returns the leaky buckets among these, or all the others. */
    Limits leaky(boolean wanted) {
        if (byLeakiness == null) {
            return hasLeakyBucket == wanted ? this : NONE;
        }
        return Objects.requireNonNull(byLeakiness.get(wanted))
                .withCredit(each[longest].isLeaky() == wanted ? credit : 0);
    }

    /**
     * Returns these rates with permits that the longest need not count: a {@link Usage} leaves them out of each cost, and
     * adds them to what remains. The caller keeps track of how many have been used.
     */
    public Limits withCredit(long permits) {
        return permits == credit ? this : new Limits(this, permits);
    }

    /** Returns the credit of the limit at a position. */
    long credit(int index) {
        return index == longest ? credit : 0;
    }

    private static int rankAmong(List<Limit> all, Limit limit) {
        return all.stream()
                .filter(limit::sharesUsageWith)
                .sorted(BY_SIZE)
                .toList()
                .indexOf(limit);
    }

    /** Returns the given limits, less any that are unlimited or repeated. */
    public static Limits of(Limit... limits) {
        return new Limits(Arrays.asList(limits));
    }

    /**
     * Reads comma-separated limits, each as in {@link Limit#parse}.
     *
     * @param algorithm for the limits that name none
     * @param zone for windows of days and months
     */
    public static Limits parse(String text, Algorithm algorithm, ZoneId zone) {
        return new Limits(LimitGrammar.parse(text, algorithm).stream()
                .map(limit -> limit.withZone(zone))
                .toList());
    }

    /** Returns the rates in the order given. */
    public List<Limit> list() {
        return list;
    }

    /** Returns the position of the rate with the longest period, the first of several, or -1 if there is none. */
    public int longest() {
        return longest;
    }

    /** Returns the rate at {@link #longest}. There must be a rate. */
    public Limit longestLimit() {
        return each[longest];
    }

    /** Returns whether the rate at a position is a leaky bucket. */
    public boolean isLeaky(int index) {
        return each[index].isLeaky();
    }

    /** Returns whether the rate at a position is a token bucket or a leaky one. */
    public boolean isBucket(int index) {
        return each[index].isBucket();
    }

    /** Returns the limit on calls in progress, if there is one. */
    public @Nullable Limit concurrent() {
        return concurrent;
    }

    /** Returns the rates, and then the limit on calls in progress. */
    public List<Limit> all() {
        return Stream.concat(list.stream(), Stream.ofNullable(concurrent)).toList();
    }

    /** Returns these without the limit on calls in progress, which is how a {@link Usage} takes them. */
    public Limits rates() {
        return rates;
    }

    /** Returns a bucket with a permit for each call that may be in progress. They are only ever held, never charged. */
    public Limits slots() {
        return slots != null ? slots : NONE;
    }

    /** Returns whether there is nothing to count. */
    public boolean isUnlimited() {
        return each.length == 0 && concurrent == null;
    }

    /** Returns whether any of them spaces calls out evenly. */
    public boolean hasLeakyBucket() {
        return hasLeakyBucket;
    }

    /** Returns whether a call of this cost could ever be allowed. Under {@code 0/s} none can, not even a free one. */
    public boolean canFit(long cost) {
        return cost <= maxCost;
    }

    /** Returns about how much heap one client's usage takes at most, unless it queues. */
    public long mostBytes() {
        return list.stream()
                .map(LimitState::of)
                .mapToLong(LimitState::mostBytes)
                .sum();
    }

    /**
     * Tells apart limits of equal period and algorithm, which would otherwise share their usage: 0 for the smallest, 1
     * for the next, and so on.
     *
     * @param index a position in {@link #list}
     */
    public int rank(int index) {
        return ranks[index];
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Limits that
                && list.equals(that.list)
                && Objects.equals(concurrent, that.concurrent)
                && credit == that.credit;
    }

    @Override
    public int hashCode() {
        return list.hashCode();
    }

    @Override
    public String toString() {
        return isUnlimited() ? "unlimited" : all().stream().map(Limit::toString).collect(Collectors.joining(", "));
    }
}
