package dev.ratelimit.spring.policy;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.Verdict;
import org.jspecify.annotations.Nullable;

/** What one request asks of one policy, and what became of it. Used by one thread at a time. */
public final class Claim {

    private final Policy policy;
    private final Mode mode;
    private final String key;
    private final boolean secret;
    private final Tier tier;
    private final Limits limits;
    private final long maxWait;

    private long cost;
    private long paidEarlier;
    private Decision decision = Decision.UNLIMITED;
    private boolean storeUnavailable;
    private long readyAt;
    private boolean charged;
    private boolean quotasOutdated;

    /** The permits that this has taken and can still give back. */
    private @Nullable Verdict held;

    Claim(Policy policy, Mode mode, String key, boolean secret, Tier tier, Limits limits, long cost, long maxWait) {
        this.policy = policy;
        this.mode = mode;
        this.key = key;
        this.secret = secret;
        this.tier = tier;
        this.limits = limits;
        this.cost = cost;
        this.maxWait = maxWait;
    }

    /** Leaves out what an earlier claim of the request has paid into this budget. Returns whether anything is left. */
    boolean deduct(Claim earlier) {
        if (earlier.policy != policy || !earlier.key.equals(key) || earlier.refuses()) {
            return true;
        }
        cost -= earlier.cost;
        paidEarlier += earlier.cost;
        return cost > 0;
    }

    /**
     * Takes and counts the permits of a call that has no other claim and needs no report, if they are simply there.
     * After false, nothing has been taken and an {@link Admission} has to decide.
     */
    public boolean takeAtOnce() {
        boolean simple = mode == Mode.ENFORCE && maxWait == 0 && !isProvisional() && !limits.isUnlimited();
        return simple && policy.tryTake(key, tier, limits, cost, policy.clock.epochNanos()) == 0;
    }

    Decision decide(Intent intent) {
        // A shadow policy takes its place in the queue as it would for real, and only skips the waiting.
        Intent asked = mode == Mode.SHADOW && intent == Intent.TAKE ? Intent.QUEUE : intent;
        // A cost that can never fit as a whole must not look as if it could in two parts.
        long permits = limits.canFit(cost + paidEarlier) ? cost : cost + paidEarlier;
        boolean refusedAnyway = intent == Intent.LOOK && permits > 0 && !limits.isUnlimited();
        Verdict verdict = refusedAnyway
                ? policy.budgets().glance(key, limits, permits, maxWait)
                : policy.ask(key, limits, permits, maxWait, asked);
        decision = verdict.decision();
        storeUnavailable = verdict.storeUnavailable();
        if (decision.allowed() && intent != Intent.LOOK) {
            held = verdict;
            charged = true;
            readyAt = decision.waitNanos() > 0 ? policy.clock.epochNanos() + decision.waitNanos() : 0;
        }
        return decision;
    }

    boolean expectsRefusal(Intent intent) {
        return mode == Mode.ENFORCE
                && !limits.isUnlimited()
                && policy.budgets().expectsRefusal(key, limits, cost, maxWait, intent);
    }

    boolean mayWait() {
        return maxWait > 0 && mode == Mode.ENFORCE;
    }

    /** Waits for its turn in the queue. If interrupted, it becomes a refusal and the thread stays interrupted. */
    void await() {
        if (readyAt == 0 || mode != Mode.ENFORCE) {
            return;
        }
        try {
            policy.clock.sleepUntil(readyAt);
            policy.recordWait(decision.waitNanos());
        } catch (InterruptedException e) {
            giveBack();
            decision = decision.refusedFor(Budgets.SOON);
            quotasOutdated = false;
            Thread.currentThread().interrupt();
        }
    }

    void count() {
        if (decision.allowed()) {
            if (paidEarlier == 0) {
                tier.allowed.increment();
            }
        } else if (storeUnavailable) {
            (mode == Mode.SHADOW ? tier.shadowed : tier.rejected).increment();
        } else if (policy.countRefusal(mode, key, secret, tier, policy.clock.epochNanos(), decision.waitNanos())) {
            policy.announce(key, decision);
        }
    }

    void giveBack() {
        if (held != null) {
            held.giveBack();
            held = null;
            charged = false;
            quotasOutdated = true;
        }
    }

    void keep() {
        if (held != null) {
            held.keep();
            held = null;
        }
    }

    /** Returns whether the permits count only after some outcomes. */
    public boolean isProvisional() {
        return policy.spec().countOnly() != null;
    }

    void credentialsRejected() {
        CountOnly countOnly = policy.spec().countOnly();
        if (countOnly != null && countOnly.countsAuthFailure()) {
            keep();
        }
    }

    /** Keeps or gives back the permits, as the policy counts the outcome or not. */
    public void settle(Outcome outcome) {
        CountOnly countOnly = policy.spec().countOnly();
        if (countOnly != null && !countOnly.counts(outcome)) {
            giveBack();
        }
        keep();
    }

    /** Returns how long a repeat of the request would be refused by this policy, as things stand. */
    long retryAfter() {
        if (mode != Mode.ENFORCE) {
            return 0;
        }
        long known = decision.allowed() ? 0 : decision.waitNanos();
        boolean mayBeLonger =
                decision.allowed() ? charged && decision.remaining() < cost + paidEarlier : paidEarlier > 0;
        if (!mayBeLonger) {
            return known;
        }
        Decision repeat = policy.ask(key, limits, cost + paidEarlier, maxWait, Intent.LOOK)
                .decision();
        return Math.max(known, repeat.allowed() ? 0 : repeat.waitNanos());
    }

    RateLimitExceededException toException() {
        return new RateLimitExceededException(policy.name(), decision, storeUnavailable);
    }

    /** Returns whether this turns the request away. */
    public boolean refuses() {
        return !decision.allowed() && mode == Mode.ENFORCE;
    }

    /** Returns whether the client may be told of this, which it may not in shadow mode. */
    public boolean isVisible() {
        return mode == Mode.ENFORCE;
    }

    /** Returns the policy. */
    public Policy policy() {
        return policy;
    }

    boolean isAllowed() {
        return decision.allowed();
    }

    /** Returns the latest decision. Once its permits are given back, the store is asked for the quotas anew. */
    public Decision decision() {
        if (quotasOutdated) {
            quotasOutdated = false;
            Decision now = policy.ask(key, limits, 0, 0, Intent.LOOK).decision();
            decision = new Decision(true, now.epochNanos(), 0, now.quotas());
        }
        return decision;
    }
}
