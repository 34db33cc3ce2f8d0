package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** An operation that is never refused, and so has no result. */
public sealed interface Change extends Operation {

    /** A change to what an earlier acquire was granted. */
    sealed interface OfGrant extends Change {

        /** Returns the result of that acquire. */
        Result grant();

        @Override
        default Keyspace keyspace() {
            return grant().request().keyspace();
        }

        @Override
        default String key() {
            return grant().request().key();
        }
    }

    /**
     * Ends a grant's hold, if it has one, and makes its cost {@code permits}. Fewer than it has paid are refunded as far
     * as they still count, unless the key was reset since. More are debt. A grant is settled at most once.
     */
    record Settle(Result grant, long permits) implements OfGrant {
        /** Returns a charge of permits that were never asked for, as the settlement of a grant of none. */
        public static Settle unasked(Acquire forNone, long permits) {
            return new Settle(new Result(forNone, Result.Status.GRANTED, Decision.UNLIMITED, 0, 0, null), permits);
        }

        @Override
        public Limits limits() {
            return grant.request().limits();
        }
    }

    /**
     * Tells a store of a ban, of a credit, or of what was admitted without it, as far as that still counts. A shared store
     * remembers a key's latest ids and ignores a repeat, so this can be sent again when its reply is lost.
     *
     * @param clockOffset by how much the clock of the spending was ahead of this instance's
     * @param basis what the count went on from, if anything
     */
    record Charge(
            Keyspace keyspace,
            String key,
            Spending spending,
            long id,
            long clockOffset,
            @Nullable Basis basis) implements Change {

        /** Estimates of a store's time that differ by less than this differ by how long replies took. */
        private static final long CLOCK_STEP = TimeUnit.MINUTES.toNanos(1);
        /**
         * A state that the store had described. If it is gone before its time, the key has been reset, and a ban that
         * rests on it is void.
         */
        public record Basis(@Nullable Object payer, long wholeAt) {}

        /** Returns a charge with a new id. */
        public static Charge of(
                Keyspace keyspace, String key, Spending spending, long clockOffset, @Nullable Basis basis) {
            return new Charge(keyspace, key, spending, Operation.newId(), clockOffset, basis);
        }

        /** Returns this dated by the store's clock as it is now. It may have been corrected, or be another server's. */
        public Charge onClock(long storeClockOffset) {
            long step = storeClockOffset - clockOffset;
            if (Math.abs(step) <= CLOCK_STEP) {
                return this;
            }
            Basis moved = basis == null ? null : new Basis(basis.payer, basis.wholeAt + step);
            return new Charge(keyspace, key, spending.later(step), id, storeClockOffset, moved);
        }

        @Override
        public Limits limits() {
            return spending.limits();
        }
    }

    /**
     * Keeps a hold from expiring. Only shared stores have an expiry, as only they outlive the hold's owner.
     *
     * @param restores whether to add the hold if the store lacks it
     */
    record Renew(Result grant, boolean restores) implements OfGrant {}

    /** Forgets a key's usage and holds, and lifts its ban. */
    record Reset(Keyspace keyspace, String key) implements Change {}
}
