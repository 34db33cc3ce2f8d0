package dev.ratelimit.spring.store;

import dev.ratelimit.Algorithm;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/** One key of a policy as the manual describes it, in whole seconds, under ten permits in ten seconds and three slots. */
final class PlanModel {
    static final long SIZE = 10;
    static final long SLOTS = 3;
    static final List<Long> BANS = List.of(2L, 5L, 9L);
    static final long WARN_AT = 7;

    private final Algorithm algorithm;
    private final boolean bans;
    private final List<Spent> log = new ArrayList<>();
    long now;
    long inFlight;
    int warnings;
    private long fullAt;
    private long credit;
    private long creditUntil;
    private long bannedUntil;
    private int bansInARow;
    private boolean isWarned;

    /** Permits that the limit has counted for one call, and those that a grant paid. */
    static final class Spent {
        long at;
        long permits;
        long fromCredit;
        long creditUntil;
        long refilledAt;
    }

    PlanModel(Algorithm algorithm, boolean bans, long now) {
        this.algorithm = algorithm;
        this.bans = bans;
        this.now = now;
    }

    private boolean isLeaky() {
        return algorithm == Algorithm.LEAKY_BUCKET;
    }

    private long sum(long from, long before) {
        return log.stream()
                .filter(spent -> spent.at >= from && spent.at < before)
                .mapToLong(spent -> spent.permits)
                .sum();
    }

    private long used(long at) {
        long window = at - at % SIZE;
        return switch (algorithm) {
            case TOKEN_BUCKET, LEAKY_BUCKET -> Math.max(0, fullAt - at);
            case FIXED_WINDOW -> sum(window, at + 1);
            case SLIDING_WINDOW -> sum(at - SIZE + 1, at + 1);
            case SLIDING_COUNTER ->
                sum(window, at + 1) + (sum(window - SIZE, window) * (window + SIZE - at) + SIZE - 1) / SIZE;
        };
    }

    private long credit(long at) {
        return at < creditUntil ? credit : 0;
    }

    private long left(long at) {
        return (isLeaky() ? 1 : SIZE) - used(at) + credit(at);
    }

    private boolean fits(long cost, long at) {
        return cost <= left(at) || (isLeaky() && used(at) == 0 && cost <= SIZE + credit(at));
    }

    long remaining() {
        return now < bannedUntil ? 0 : Math.max(0, left(now));
    }

    boolean allows(long cost) {
        return now >= bannedUntil && inFlight < SLOTS && fits(cost, now);
    }

    /** Returns null for a refusal. */
    Spent take(long cost) {
        if (allows(cost)) {
            return charge(cost);
        }
        long wait = LongStream.range(0, 1000)
                .filter(later -> fits(cost, now + later))
                .findFirst()
                .orElse(0);
        if (bans && wait > 0 && now >= bannedUntil) {
            bannedUntil = now + Math.max(wait, BANS.get(Math.min(bansInARow++, BANS.size() - 1)));
        }
        rearm();
        warn();
        return null;
    }

    Spent charge(long permits) {
        rearm();
        Spent spent = new Spent();
        spent.at = now;
        spent.fromCredit = Math.min(permits, credit(now));
        spent.permits = permits - spent.fromCredit;
        spent.creditUntil = creditUntil;
        credit -= spent.fromCredit;
        fullAt = Math.max(fullAt, now) + spent.permits;
        spent.refilledAt = fullAt;
        log.add(spent);
        warn();
        return spent;
    }

    void settle(Spent spent, long actual) {
        long refund = spent.permits + spent.fromCredit - actual;
        if (refund < 0) {
            charge(-refund);
        } else if (refund > 0) {
            rearm();
            long own = Math.min(refund, spent.permits);
            long refilledAt = Math.min(spent.refilledAt, spent.at + (isLeaky() ? spent.permits : SIZE));
            if (!isLeaky() || fullAt <= refilledAt) {
                fullAt -= Math.max(0, Math.min(own, refilledAt - now));
            }
            spent.permits -= own;
            credit += now < spent.creditUntil ? refund - own : 0;
            if (actual > 0) {
                warn();
            }
        }
    }

    private void rearm() {
        isWarned &= left(now) <= SIZE - WARN_AT;
    }

    private void warn() {
        if (!isLeaky() && !isWarned && left(now) <= SIZE - WARN_AT) {
            isWarned = true;
            warnings++;
        }
    }

    void grant(long permits) {
        credit = credit(now) + permits;
        creditUntil = algorithm == Algorithm.FIXED_WINDOW ? now - now % SIZE + SIZE : now + SIZE;
    }

    void block(long seconds) {
        bannedUntil = Math.max(bannedUntil, now + seconds);
    }
}
