package dev.ratelimit.spring.redis;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import java.time.Duration;
import java.util.List;

/**
 * Redis's last word on the keys that are at least half spent. Their local counts start from it, or each outage, however
 * short, would hand the heaviest clients a new allowance.
 */
final class Handover {

    private final TimeSource time;
    private final Cache<String, Seen> byName;

    Handover(TimeSource time, long heapBytes) {
        this.time = time;
        byName = Caffeine.newBuilder()
                .executor(Runnable::run)
                .ticker(time::epochNanos)
                .maximumSize(heapBytes / Answer.BYTES)
                .expireAfter(Expiry.writing((String name, Seen seen) -> Duration.ofNanos(halfSpentFor(seen.answer))))
                .build();
    }

    void note(String name, Answer answer) {
        if (halfSpentFor(answer) > 0) {
            byName.put(name, new Seen(answer, time.epochNanos()));
        } else {
            forget(name);
        }
    }

    /** Returns the time until the limits that are at least half spent are whole again. */
    private static long halfSpentFor(Answer answer) {
        long longest = 0;
        for (Quota quota : answer.decision().quotas()) {
            if (holdsPermits(quota.limit())
                    && quota.remaining() <= quota.limit().burst() / 2) {
                longest = Math.max(longest, quota.resetNanos());
            }
        }
        return longest;
    }

    private static boolean holdsPermits(Limit limit) {
        return limit.algorithm() != Algorithm.LEAKY_BUCKET;
    }

    /** Spends a key's local permits down to what Redis would have left, once. Other callers for the key wait for it. */
    void carryOver(String name, Budgets local, String key) {
        byName.asMap().computeIfPresent(name, (unused, seen) -> {
            Limits limits = seen.answer.question().limits();
            List<Quota> here =
                    local.decide(key, limits, 0, 0, Intent.LOOK).decision().quotas();
            long now = time.epochNanos();
            for (int i = 0; i < here.size(); i++) {
                Limit limit = here.get(i).limit();
                long surplus = here.get(i).remaining() - seen.left(i, now);
                // Alone, a limit of a higher rank would be charged to the count of the lowest.
                if (surplus > 0 && holdsPermits(limit) && limits.rank(i) == 0) {
                    local.tryTake(key, Limits.of(limit), surplus, now);
                }
            }
            return null;
        });
    }

    void forget(String name) {
        byName.invalidate(name);
    }

    void forgetAll(String prefix) {
        byName.asMap().keySet().removeIf(name -> name.startsWith(prefix));
    }

    void tidy() {
        byName.cleanUp();
    }

    private record Seen(Answer answer, long since) {

        /** Estimates what a limit has left. A client that has waited as long as it was told to finds its cost. */
        long left(int index, long now) {
            Quota then = answer.decision().quotas().get(index);
            long elapsed = now - since;
            long used = then.limit().burst() - then.remaining();
            if (elapsed >= then.resetNanos()) {
                return then.limit().burst();
            }
            boolean gradual = then.limit().algorithm() != Algorithm.FIXED_WINDOW;
            long recovered = gradual ? (long) ((double) used * (double) elapsed / (double) then.resetNanos()) : 0;
            boolean waitedOut = answer.status() == Answer.Status.REFUSED && elapsed >= answer.standsFor();
            long promised = waitedOut ? answer.question().cost() : elapsed >= then.nextNanos() ? 1 : 0;
            return Math.max(then.remaining() + recovered, promised);
        }
    }
}
