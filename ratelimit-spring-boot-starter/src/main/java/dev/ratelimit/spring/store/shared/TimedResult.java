package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import java.util.List;

/**
 * A result that is kept for later.
 *
 * @param since when it arrived, by this instance's clock
 */
record TimedResult(Result result, long since) {

    /** About what it takes to keep one, with its request. */
    static final int BYTES = 400;

    /** Returns the decision as it reads later, with {@code unspent} more permits left in every limit. */
    Decision at(long now, long unspent) {
        Decision then = result.decision();
        long elapsed = Math.max(0, now - since);
        Quota[] quotas = new Quota[then.quotas().size()];
        for (int i = 0; i < quotas.length; i++) {
            Quota quota = then.quotas().get(i);
            long next = unspent > 0 ? 0 : countDown(quota.nextNanos(), elapsed);
            long remaining = Math.max(quota.remaining() + unspent, next == 0 ? 1 : 0);
            quotas[i] = new Quota(quota.limit(), remaining, next, countDown(quota.resetNanos(), elapsed));
        }
        long wait = countDown(then.waitNanos(), result.status() == Status.BUSY ? 0 : elapsed);
        return new Decision(then.allowed(), then.epochNanos() + elapsed, wait, List.of(quotas));
    }

    private static long countDown(long nanos, long elapsed) {
        return nanos == Decision.NEVER ? nanos : Math.max(0, nanos - elapsed);
    }

    /** Returns whether it is a refusal that ends by itself. */
    boolean isTimedRefusal() {
        return result.status() == Status.REFUSED && result.decision().retryable();
    }
}
