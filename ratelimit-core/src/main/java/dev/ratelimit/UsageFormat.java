package dev.ratelimit;

import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Usage} as a row of numbers. For each state come its algorithm's code, its limit's period in milliseconds,
 * months, permits and burst, the length and the characters of its zone, and the algorithm's own numbers. A 0 ends it.
 */
final class UsageFormat {

    /** An algorithm's code is its position here, from 1. Stores keep these codes, so the order is fixed. */
    private static final List<Algorithm> ALGORITHMS = List.of(
            Algorithm.TOKEN_BUCKET,
            Algorithm.LEAKY_BUCKET,
            Algorithm.FIXED_WINDOW,
            Algorithm.SLIDING_WINDOW,
            Algorithm.SLIDING_COUNTER);

    private UsageFormat() {}

    static void write(@Nullable LimitState first, long now, LongConsumer out) {
        for (LimitState state = first; state != null; state = state.next) {
            if (matters(state, now)) {
                Limit limit = state.limit;
                out.accept(ALGORITHMS.indexOf(limit.algorithm()) + 1);
                out.accept(limit.period().toMillis());
                out.accept(limit.months());
                out.accept(limit.permits());
                out.accept(limit.burst());
                String zone = limit.zone().getId();
                out.accept(zone.length());
                zone.chars().forEach(out::accept);
                state.write(now, out);
            }
        }
        out.accept(0);
    }

    /** A state that has recovered still keeps the rank of those behind it. */
    private static boolean matters(LimitState state, long now) {
        for (LimitState later = state; later != null; later = later.next) {
            if (later.limit.sharesUsageWith(state.limit) && later.freshAt() > now) {
                return true;
            }
        }
        return false;
    }

    static @Nullable LimitState read(LongSupplier in, Limits expected, long from, long to) {
        List<LimitState> states = new ArrayList<>(expected.each.length);
        for (int code = (int) in.getAsLong(); code != 0; code = (int) in.getAsLong()) {
            Limit limit = readLimit(ALGORITHMS.get(code - 1), in, expected, states);
            LimitState state = LimitState.of(limit).read(in, from, to);
            if (!states.isEmpty()) {
                states.get(states.size() - 1).next = state;
            }
            states.add(state);
        }
        return states.isEmpty() ? null : states.get(0);
    }

    /** Returns one of the expected limits if it can, as a new one takes long to make and to move a state away from. */
    private static Limit readLimit(Algorithm algorithm, LongSupplier in, Limits expected, List<LimitState> earlier) {
        Duration period = Duration.ofMillis(in.getAsLong());
        int months = (int) in.getAsLong();
        long permits = in.getAsLong();
        long burst = in.getAsLong();
        StringBuilder zone = new StringBuilder();
        for (long left = in.getAsLong(); left > 0; left--) {
            zone.append((char) in.getAsLong());
        }
        for (int i = 0; i < expected.each.length; i++) {
            Limit limit = expected.each[i];
            if (limit.algorithm() == algorithm
                    && limit.period().equals(period)
                    && limit.months() == months
                    && limit.permits() == permits
                    && limit.burst() == burst
                    && limit.zone().getId().contentEquals(zone)
                    && expected.rank(i) == rankBehind(earlier, limit)) {
                return limit;
            }
        }
        return new Limit(permits, period, months, algorithm, burst, ZoneId.of(zone.toString()));
    }

    private static int rankBehind(List<LimitState> earlier, Limit limit) {
        int rank = 0;
        for (LimitState state : earlier) {
            rank += state.limit.sharesUsageWith(limit) ? 1 : 0;
        }
        return rank;
    }
}
