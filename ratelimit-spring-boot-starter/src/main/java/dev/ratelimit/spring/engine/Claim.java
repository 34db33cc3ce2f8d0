package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** What one request asks of one policy, and what became of it. Used by one thread at a time. */
public final class Claim {

    /** Stores count in doubles, whose whole numbers end a little higher. */
    private static final long HOLD_ID_BOUND = 1L << 52;

    final Policy policy;
    final String key;

    private final Mode mode;
    private final boolean secret;
    private final Tier tier;
    private final Limits limits;
    private final long maxWait;
    private final @Nullable CountOnly countOnly;
    private long cost;

    /** What earlier stages of the request have paid into this budget. */
    private long paidEarlier;

    /** Null until a store has been asked, which it never is about an unlimited tier. */
    private @Nullable Result result;

    /**
     * Creates a claim.
     *
     * @param countOnly the outcomes that count, or null if the permits are charged at once
     */
    Claim(
            Policy policy,
            String key,
            boolean secret,
            Tier tier,
            long cost,
            long maxWait,
            @Nullable CountOnly countOnly) {
        this.policy = policy;
        this.mode = policy.mode();
        this.key = key;
        this.secret = secret;
        this.tier = tier;
        this.limits = mode == Mode.OFF ? Limits.NONE : tier.limits();
        this.cost = cost;
        this.maxWait = maxWait;
        this.countOnly = countOnly;
    }

    /**
     * Takes and counts the permits of a call that has no other claim and needs no report, if they are simply there.
     * After false, nothing has been taken or counted, and an {@link Admission} has to decide.
     */
    public boolean tryAcquire() {
        return maxWait == 0 && countOnly == null && policy.tryAcquire(key, tier, cost, policy.clock.epochNanos()) == 0;
    }

    boolean sharesBudgetWith(Claim other) {
        return policy == other.policy && key.equals(other.key);
    }

    /** Leaves out what an earlier stage has paid into this budget. */
    void deduct(Claim earlier) {
        cost -= earlier.cost;
        paidEarlier += earlier.cost;
    }

    /** Takes over the cost of another claim of its stage on the same budget. */
    void absorb(Claim twin) {
        cost += Math.min(twin.cost, Long.MAX_VALUE - paidEarlier - cost);
    }

    boolean isCovered() {
        return cost <= 0;
    }

    /** Returns false if it was refused or refunded, or would have fitted in a stage that another policy refused. */
    boolean hasPaid() {
        return result == null || result.isGrant() || !(isAllowed() || isEnforced());
    }

    boolean isUnlimited() {
        return limits.isUnlimited();
    }

    /**
     * Returns what to ask the store.
     *
     * @param mayQueue whether the caller has a place to wait in
     * @param waited how much of its wait it has used up
     */
    Acquire request(boolean mayQueue, long waited) {
        // A cost that can never fit as a whole must not look as if it could in two parts.
        long permits = limits.canFit(cost + paidEarlier) ? cost : cost + paidEarlier;
        // A shadow policy takes its place in the queue as it would for real, and only skips the waiting.
        long maxWaitNow = mayQueue || mode == Mode.SHADOW ? Math.max(0, maxWait - waited) : 0;
        long hold = countOnly == null ? 0 : ThreadLocalRandom.current().nextLong(1, HOLD_ID_BOUND);
        Intent intent = mode == Mode.SHADOW ? Intent.TRY : Intent.TAKE;
        Keyspace keys = policy.keyspace();
        return new Acquire(keys, keys.id(key), intent, limits, permits, maxWait, maxWaitNow, hold, 0);
    }

    /** Returns a peek at the wait for the same request again, or null if its decision already gives that wait. */
    @Nullable
    Acquire repeat() {
        boolean mayBeLonger =
                isAllowed() ? isGranted() && decision().remaining() < cost + paidEarlier : paidEarlier > 0;
        return mayBeLonger && isEnforced() ? policy.peek(key, limits, cost + paidEarlier, maxWait) : null;
    }

    void accept(Result answer) {
        result = answer;
    }

    /** Returns the settlement of its grant, at its cost or at none. */
    Change.Settle settlement(boolean counts) {
        Result grant = Objects.requireNonNull(result);
        return new Change.Settle(grant, counts ? grant.permits() : 0);
    }

    /** Learns that its grant has been refunded, and what its key has left after that. */
    void refunded(Result later) {
        result = Objects.requireNonNull(result).refunded(later);
    }

    /** Turns it into a refusal that says to come back soon, for a caller that has stopped waiting. */
    void giveUp() {
        result = Result.of(Objects.requireNonNull(result).request(), decision().refusedFor(Result.NOMINAL_WAIT));
    }

    /** Counts its decision in the meters, and announces a key that starts being refused. */
    void count() {
        Decision decision = decision();
        // In earnest, a request that only holds are keeping out would have waited for them.
        if (decision.allowed() || (mode == Mode.SHADOW && isBusy())) {
            if (paidEarlier == 0 && mode != Mode.OFF) {
                tier.allowed.increment();
            }
        } else if (decision.storeUnavailable()) {
            tier.countRefusal(mode);
        } else if (policy.countRefusal(key, secret, tier, mode, policy.clock.epochNanos(), decision.waitNanos())) {
            policy.announce(key, decision);
        }
    }

    /** Returns how long its caller may wait in a queue. */
    long maxWait() {
        return isEnforced() ? maxWait : 0;
    }

    @Nullable
    CountOnly countOnly() {
        return countOnly;
    }

    boolean isGranted() {
        return result != null && result.isGrant();
    }

    boolean isBusy() {
        return result != null && result.status() == Status.BUSY;
    }

    boolean isAllowed() {
        return decision().allowed();
    }

    /** Returns whether this turns the request away. */
    public boolean refuses() {
        return !isAllowed() && isEnforced();
    }

    /** Returns whether this can refuse, and so whether the client may be told of it. */
    public boolean isEnforced() {
        return mode == Mode.ENFORCE;
    }

    public Policy policy() {
        return policy;
    }

    /** Returns the latest decision. */
    public Decision decision() {
        return result == null ? Decision.UNLIMITED : result.decision();
    }

    public RateLimitExceededException toException() {
        return new RateLimitExceededException(policy.name(), decision());
    }
}
