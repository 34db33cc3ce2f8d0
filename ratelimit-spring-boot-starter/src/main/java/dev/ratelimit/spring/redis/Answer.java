package dev.ratelimit.spring.redis;

import static java.util.concurrent.TimeUnit.MICROSECONDS;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.spring.store.Budgets;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * What the script said to a question.
 *
 * @param standsFor the nanoseconds for which a refusal holds, unless permits come back
 * @param serial tells the account that answered from one made after a reset
 * @param leased the permits taken on top of the cost
 * @param rule the rule that it was decided by
 */
@SuppressWarnings("ArrayRecordComponent") // Answers are never compared.
record Answer(
        Question question, Status status, Decision decision, long standsFor, double serial, long leased, byte[] rule) {

    /** About what it takes to keep one in a cache. */
    static final int BYTES = 512;

    private static final Status[] STATUSES = Status.values();

    /** In the order of the script's numbers. */
    enum Status {
        ALLOWED,
        REFUSED,
        SOON,
        NEVER,
        /** Nothing was decided, because the rule's calendar windows do not cover Redis's time. */
        OUTDATED
    }

    static Answer read(Question question, byte[] rule, ByteBuffer reply) {
        Status status = STATUSES[reply.get()];
        long at = nanos(reply);
        long standsFor = nanos(reply);
        double serial = reply.getDouble();
        long leased = (long) reply.getDouble();
        List<Limit> limits = question.limits().list();
        Quota[] quotas = new Quota[limits.size()];
        for (int i = 0; i < quotas.length; i++) {
            quotas[i] = new Quota(limits.get(i), (long) reply.getDouble(), nanos(reply), nanos(reply));
        }
        long wait = status == Status.SOON ? Budgets.SOON : status == Status.NEVER ? Decision.NEVER : standsFor;
        Decision decision = new Decision(status == Status.ALLOWED, at, wait, List.of(quotas));
        return new Answer(question, status, decision, standsFor, serial, leased, rule);
    }

    private static long nanos(ByteBuffer reply) {
        return MICROSECONDS.toNanos((long) reply.getDouble());
    }

    /** Returns the decision as it reads some time later, with {@code unspent} more permits left in every limit. */
    Decision after(long elapsed, long unspent) {
        Quota[] quotas = new Quota[decision.quotas().size()];
        for (int i = 0; i < quotas.length; i++) {
            Quota then = decision.quotas().get(i);
            long next = unspent > 0 ? 0 : Math.max(0, then.nextNanos() - elapsed);
            long remaining = Math.max(then.remaining() + unspent, next == 0 ? 1 : 0);
            quotas[i] = new Quota(then.limit(), remaining, next, Math.max(0, then.resetNanos() - elapsed));
        }
        boolean countsDown = status == Status.ALLOWED || status == Status.REFUSED;
        long wait = countsDown ? Math.max(0, decision.waitNanos() - elapsed) : decision.waitNanos();
        return new Decision(decision.allowed(), decision.epochNanos() + elapsed, wait, List.of(quotas));
    }
}
