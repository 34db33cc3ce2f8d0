package dev.ratelimit.spring;

import dev.ratelimit.Decision;

/** A refused call. In a web request it becomes the 429. It has no stack trace: under a flood it is the common path. */
public final class RateLimitExceededException extends RuntimeException {

    private static final long serialVersionUID = 1;

    private final String policy;
    private final transient Decision decision;

    /** The decision is not serialized, and the message needs this. */
    private final boolean storeUnavailable;

    private final boolean outgoing;

    /** Creates the refusal of a policy, such as one that {@link KeyedRateLimiter#decide} returned. */
    public RateLimitExceededException(String policy, Decision decision) {
        this(policy, decision, decision.storeUnavailable());
    }

    /** Creates a refusal that may be owed to an outage. */
    public RateLimitExceededException(String policy, Decision decision, boolean storeUnavailable) {
        this(policy, decision, storeUnavailable, false);
    }

    private RateLimitExceededException(String policy, Decision decision, boolean storeUnavailable, boolean outgoing) {
        super(null, null, true, false);
        this.outgoing = outgoing;
        this.policy = policy;
        this.decision = decision;
        this.storeUnavailable = storeUnavailable;
    }

    /** Returns the name of the policy that refused. Of several, it is the one with the longest wait. */
    public String policy() {
        return policy;
    }

    /** Returns that policy's decision. */
    public Decision decision() {
        return decision;
    }

    /** Returns whether the cause is {@code on-store-failure: deny} or a shutdown, which a web request answers with a 503. */
    public boolean storeUnavailable() {
        return storeUnavailable;
    }

    /** Returns this as the refusal of a call that the application was about to make to another service. */
    public RateLimitExceededException asOutgoing() {
        return new RateLimitExceededException(policy, decision, storeUnavailable, true);
    }

    /** Returns whether an outgoing call was refused. A web request answers that with a 503, and shows no quota. */
    public boolean outgoing() {
        return outgoing;
    }

    @Override
    public String getMessage() {
        return "Rate limit '" + policy + (storeUnavailable ? "' cannot be checked" : "' exceeded");
    }
}
