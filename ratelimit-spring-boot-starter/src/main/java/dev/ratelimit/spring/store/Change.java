package dev.ratelimit.spring.store;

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
    record Settle(Result grant, long permits) implements OfGrant {}

    /** Keeps a hold from expiring. Only shared stores have an expiry, as only they outlive the hold's owner. */
    record Renew(Result grant) implements OfGrant {}

    /** Forgets a key's usage and holds, and lifts its ban. */
    record Reset(Keyspace keyspace, String key) implements Change {}
}
