package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Credit;
import dev.ratelimit.spring.store.Spending;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;

/**
 * What one key has been admitted under some limits without the store, in a few entries however long that goes on. The
 * entries keep their dates. Charged as new, a long outage's calls would put a client in debt that never exceeded its limit.
 */
final class Journal {

    static final int ENTRY_BYTES = 40;

    /** A sliding window of more permits than this has its calls dated to the start of such a part of its period. */
    private static final int PARTS = 256;

    private final Limits limits;
    private final List<Spending.Entry> entries = new ArrayList<>(1);
    private long bannedUntil;
    private int bans;

    Journal(Limits limits) {
        this.limits = limits;
    }

    /**
     * Adds permits to one limit, or takes them off.
     *
     * @param at when they were spent
     * @param wholeAt when the limit will have recovered from them and from all before them
     */
    void add(int index, long permits, long at, long wholeAt) {
        Limit limit = limits.list().get(index);
        boolean isBucket = limits.isBucket(index);
        long date = dateOf(limit, at);
        long total = permits + remove(entry -> entry.limit() == index && (isBucket || entry.at() == date));
        long counts = limit.period().toNanos() * (limit.algorithm() == Algorithm.SLIDING_WINDOW ? 1 : 2);
        remove(entry -> entry.limit() == index && entry.at() < at - counts);
        if (isBucket && total > 0) {
            // They refill last, after what the store knows of, or the same refill would be counted twice.
            double refill = (double) total * (double) limit.period().toNanos() / (double) limit.permits();
            entries.add(new Spending.Entry(index, Math.max(0, wholeAt - (long) refill), total));
        } else if (total != 0) {
            entries.add(new Spending.Entry(index, date, total));
        }
    }

    /** Returns one date for all moments that a limit need not tell apart. */
    private static long dateOf(Limit limit, long at) {
        long period = limit.period().toNanos();
        return switch (limit.algorithm()) {
            case FIXED_WINDOW -> limit.windowStart(at);
            case SLIDING_COUNTER -> at - at % period;
            case SLIDING_WINDOW -> limit.permits() <= PARTS ? at : at - at % (period / PARTS);
            case TOKEN_BUCKET, LEAKY_BUCKET -> at;
        };
    }

    /** Returns the permits of the entries that it removed. */
    private long remove(Predicate<Spending.Entry> which) {
        long permits = entries.stream()
                .filter(which)
                .mapToLong(Spending.Entry::permits)
                .sum();
        entries.removeIf(which);
        return permits;
    }

    void ban(long until, int inARow) {
        bannedUntil = until;
        bans = inARow;
    }

    Spending spending() {
        List<Spending.Entry> inOrder = entries.stream()
                .sorted(Comparator.comparingLong(Spending.Entry::at))
                .toList();
        return new Spending(limits, inOrder, bannedUntil, bans, Credit.NONE, true);
    }

    int size() {
        return entries.size();
    }
}
