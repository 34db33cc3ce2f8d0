package dev.ratelimit.spring.policy;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.Intent;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * The decision path: every claim of one request or call, decided in groups that are all granted or all given back. Used
 * by one thread at a time.
 */
public final class Admission {

    private final Semaphore waitingRoom;
    private final List<Claim> claims = new ArrayList<>(2);

    /** The claims before this one have been decided. */
    private int decided;

    /** The claims before this one paid for work that has been done. */
    private int committed;

    Admission(Semaphore waitingRoom) {
        this.waitingRoom = waitingRoom;
    }

    /** Adds a claim to the next group, less what earlier groups have paid into the same budget. */
    public void add(Claim claim) {
        for (int i = 0; i < decided; i++) {
            if (!claim.deduct(claims.get(i))) {
                return;
            }
        }
        claims.add(claim);
    }

    /** Decides the group, waiting in its queues if need be. Returns null if it is admitted. */
    public @Nullable RateLimitExceededException admit() {
        int first = decided;
        decided = claims.size();
        // The place comes first: a slot in the middle of a queue could not be given back for want of one.
        boolean hasPlace = mayWait(first) && waitingRoom.tryAcquire();
        Claim refusing;
        try {
            refusing = takeAll(first, hasPlace ? Intent.QUEUE : Intent.TAKE);
            for (int i = first; hasPlace && refusing == null && i < decided; i++) {
                claims.get(i).await();
                refusing = claims.get(i).refuses() ? claims.get(i) : null;
            }
        } finally {
            if (hasPlace) {
                waitingRoom.release();
            }
        }
        if (refusing != null) {
            giveBackFrom(first);
        }
        for (int i = first; i < decided; i++) {
            if (refusing == null || !claims.get(i).isAllowed()) {
                claims.get(i).count();
            }
        }
        return refusing == null ? null : refusing.toException();
    }

    /**
     * Decides the group if a store expects to refuse it, and otherwise forgets it, to be claimed again later. Should it
     * be admitted after all, the later claims find their permits paid.
     */
    public @Nullable RateLimitExceededException refuseOrPutOff() {
        if (likelyRefusal(decided, mayWait(decided) ? Intent.QUEUE : Intent.TAKE) != null) {
            return admit();
        }
        claims.subList(decided, claims.size()).clear();
        return null;
    }

    private boolean mayWait(int first) {
        for (int i = first; i < claims.size(); i++) {
            if (claims.get(i).mayWait()) {
                return true;
            }
        }
        return false;
    }

    /** Takes in order, and after a refusal only looks. Returns the refusing claim with the longest wait. */
    private @Nullable Claim takeAll(int first, Intent intent) {
        Claim likely = decided - first > 1 ? likelyRefusal(first, intent) : null;
        if (likely != null) {
            likely.decide(intent);
        }
        boolean doomed = likely != null && likely.refuses();
        Claim refusing = null;
        for (int i = first; i < decided; i++) {
            Claim claim = claims.get(i);
            if (claim != likely) {
                claim.decide(doomed || refusing != null ? Intent.LOOK : intent);
                if (doomed && refusing == null && !claim.isAllowed()) {
                    // In order, this one would have been asked first, and so have started its ban.
                    claim.decide(intent);
                }
            }
            if (claim.refuses()
                    && (refusing == null
                            || claim.decision().waitNanos()
                                    > refusing.decision().waitNanos())) {
                refusing = claim;
            }
        }
        return refusing;
    }

    /** Asking this one first spares a store the taking and giving back of the others during a flood. */
    private @Nullable Claim likelyRefusal(int first, Intent intent) {
        for (int i = first; i < claims.size(); i++) {
            if (claims.get(i).expectsRefusal(intent)) {
                return claims.get(i);
            }
        }
        return null;
    }

    private void giveBackFrom(int first) {
        for (int i = claims.size() - 1; i >= first; i--) {
            claims.get(i).giveBack();
        }
    }

    /** Marks what has been granted so far as work done, which stays charged if a later group is refused. */
    public void commit() {
        committed = decided;
    }

    /** Gives back, for a request that is turned away, all but the work done. A refusal is no outcome to count. */
    public void withdraw() {
        giveBackFrom(committed);
        for (Claim claim : claims) {
            if (claim.isProvisional()) {
                claim.giveBack();
            }
        }
    }

    /** Keeps the permits that count rejected credentials, so that no later refusal can give them back. */
    public void credentialsRejected() {
        for (Claim claim : claims) {
            claim.credentialsRejected();
        }
    }

    /** Keeps or gives back the provisional permits. */
    public void settle(Outcome outcome) {
        for (Claim claim : claims) {
            claim.settle(outcome);
        }
    }

    /** Returns whether any permit depends on the outcome. */
    public boolean isProvisional() {
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).isProvisional()) {
                return true;
            }
        }
        return false;
    }

    /** Returns whether a policy has already had its say. */
    public boolean hasDecided(Policy policy) {
        for (int i = 0; i < decided; i++) {
            if (claims.get(i).policy() == policy) {
                return true;
            }
        }
        return false;
    }

    /** Returns the nanoseconds until all these policies would admit a repeat, counting what stays charged. */
    public long retryAfter() {
        long longest = 0;
        for (Claim claim : claims) {
            longest = Math.max(longest, claim.retryAfter());
        }
        return longest;
    }

    /** Returns the claims, in the order made. */
    public List<Claim> claims() {
        return claims;
    }
}
