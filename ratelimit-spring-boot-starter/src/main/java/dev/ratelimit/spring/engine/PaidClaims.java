package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.Reservation;
import java.util.List;

/** The claims that one call has made on one policy, as a reservation. */
final class PaidClaims implements Reservation {
    private final List<Claim> claims;
    private final Kind kind;

    enum Kind {
        /** Its methods return once the store has answered. */
        BLOCKING,
        NON_BLOCKING,
        /** Also without blocking. Closing it does nothing, as a handler may do that before its stream has begun. */
        OF_REQUEST
    }

    PaidClaims(List<Claim> claims, Kind kind) {
        this.claims = claims;
        this.kind = kind;
    }

    @Override
    public void settle(long permits) {
        if (!settleOnce(permits)) {
            throw new IllegalStateException("This reservation of rate limit policy '"
                    + claims.get(0).policy.name() + "' has already been settled");
        }
    }

    /** Returns false if it has been settled before. */
    boolean settleOnce(long permits) {
        Settlement.requireAmount(permits);
        if (!claims.isEmpty() && !claims.get(0).markSettled()) {
            return false;
        }
        Settlement settlement = new Settlement();
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            boolean isLast = true;
            for (int later = i + 1; later < claims.size(); later++) {
                isLast &= !claim.sharesBudgetWith(claims.get(later));
            }
            claim.settle(permits, isLast, settlement);
        }
        finish(settlement);
        return true;
    }

    @Override
    public void close() {
        if (kind != Kind.OF_REQUEST) {
            Settlement settlement = new Settlement();
            claims.forEach(claim -> claim.freeSlot(settlement));
            finish(settlement);
        }
    }

    private void finish(Settlement settlement) {
        if (kind == Kind.BLOCKING) {
            settlement.await();
        } else {
            settlement.send();
        }
    }
}
