package dev.ratelimit.spring.redis;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Verdict;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One policy's permits that Redis has granted ahead of need. A key holds one lease at a time, of twice what it spent
 * from the last, so that only busy keys hold any and few go unspent.
 */
final class Leases {

    static final Duration LIFE = Duration.ofMillis(250);

    private static final long LIFE_NANOS = LIFE.toNanos();
    private static final int MOST_KEYS = 10_000;

    private final long largest;
    private final Ledger ledger;
    private final TimeSource time;
    private final Map<String, Lease> byKey = new ConcurrentHashMap<>();

    Leases(long largest, Ledger ledger, TimeSource time) {
        this.largest = largest;
        this.ledger = ledger;
        this.time = time;
    }

    /** Takes permits from a key's lease, and returns the lease if they were there. */
    @Nullable
    Lease spend(String key, Limits limits, long cost, long now) {
        Lease lease = byKey.get(key);
        return lease != null && lease.spend(limits, cost, now) ? lease : null;
    }

    /**
     * Asks Redis for a cost, and renews the key's lease with the same call unless another thread is doing so.
     *
     * @param name the key's name in Redis
     * @param verdicts settles an answer that came without a lease
     */
    Verdict ask(String key, String name, Question question, Function<Answer, Verdict> verdicts) {
        Lease old = byKey.get(key);
        boolean renews = old != null && old.ending.compareAndSet(false, true);
        try {
            long wanted = 0;
            if (old != null && renews) {
                long demand = Math.max(old.isOver(time.epochNanos()) ? 0 : question.cost(), old.spent());
                var unused = old.end();
                wanted = Math.max(0, Math.min(2 * demand, largest - question.cost()));
            }
            Answer answer = ledger.ask(name, question, wanted);
            Lease lease = new Lease(name, answer, time.epochNanos());
            if (old != null && renews) {
                byKey.replace(key, old, lease);
            } else if (old == null && byKey.size() < MOST_KEYS) {
                byKey.putIfAbsent(key, lease);
            }
            return answer.leased() > 0 ? lease.verdict(question.cost(), lease.since) : verdicts.apply(answer);
        } finally {
            if (old != null && renews) {
                byKey.remove(key, old);
            }
        }
    }

    /** Gives back what is left of the leases that have run out by a moment. */
    CompletableFuture<Void> expire(long now) {
        List<CompletableFuture<?>> refunds = new ArrayList<>();
        byKey.forEach((key, lease) -> {
            if (lease.isOver(now) && lease.ending.compareAndSet(false, true)) {
                byKey.remove(key, lease);
                refunds.add(lease.end());
            }
        });
        return CompletableFuture.allOf(refunds.toArray(CompletableFuture<?>[]::new));
    }

    /** Drops the leases of the keys whose names in Redis start with a text, after those were reset. */
    void drop(String name) {
        byKey.values().removeIf(lease -> lease.name.startsWith(name));
    }

    /** Permits in hand. One of size 0 only notes that its key was just used. */
    final class Lease {

        private static final long ENDED = Long.MIN_VALUE;

        private final String name;
        private final Answer grant;
        private final long since;
        private final AtomicLong left;

        /** Set by the one thread that is to end it. */
        private final AtomicBoolean ending = new AtomicBoolean();

        private Lease(String name, Answer grant, long since) {
            this.name = name;
            this.grant = grant;
            this.since = since;
            this.left = new AtomicLong(grant.leased());
        }

        private boolean isOver(long now) {
            return now - since >= LIFE_NANOS;
        }

        private long spent() {
            return grant.leased() - left.get();
        }

        private boolean spend(Limits limits, long cost, long now) {
            if (isOver(now) || !grant.question().limits().equals(limits)) {
                return false;
            }
            for (long seen = left.get(); seen >= cost; seen = left.get()) {
                if (left.compareAndSet(seen, seen - cost)) {
                    return true;
                }
            }
            return false;
        }

        /** Gives the unspent permits back. If Redis is out of reach, they lapse. */
        private CompletableFuture<?> end() {
            long unspent = left.getAndSet(ENDED);
            return unspent > 0 ? ledger.settle(name, grant, unspent) : CompletableFuture.completedFuture(null);
        }

        /** Describes permits just spent. If they are given back after the lease has ended, they lapse. */
        Verdict verdict(long cost, long now) {
            Decision decision = grant.after(Math.max(0, now - since), Math.max(0, left.get()));
            return new Verdict() {
                @Override
                public Decision decision() {
                    return decision;
                }

                @Override
                public void giveBack() {
                    left.addAndGet(cost);
                }
            };
        }
    }
}
