package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.spring.store.shared.NotRunException;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * A change of some records, which a store reads and writes in one atomic step. It has no effect of its own, so it can
 * run again when the step has lost a race.
 *
 * @param names the records that it may read and write, in order
 */
public record Transaction<T>(SortedSet<String> names, Body<T> body) {

    /** Works out the change. */
    @FunctionalInterface
    public interface Body<T> {

        /**
         * Returns the outcome.
         *
         * @param stored the records that exist
         * @param now the store's time, read after they were
         */
        Outcome<T> run(Map<String, byte[]> stored, long now);
    }

    /** What to write, in the order of the names, and what to answer once it is written. */
    public record Outcome<T>(List<Write> writes, T answer) {}

    /**
     * A record's new content.
     *
     * @param life the nanoseconds after which the store may delete it
     */
    @SuppressWarnings("ArrayRecordComponent") // Writes are never compared.
    public record Write(String name, byte[] bytes, long life) {}

    /** Runs the body. Nothing has been written yet, so its failure leaves no doubt. */
    public Outcome<T> run(Map<String, byte[]> stored, long now) {
        try {
            return body.run(stored, now);
        } catch (RuntimeException e) {
            throw NotRunException.outage(e);
        }
    }

    /** Returns a transaction on one record. */
    public static <T> Transaction<T> on(String name, Body<T> body) {
        return new Transaction<>(new TreeSet<>(List.of(name)), body);
    }

    /** Returns a transaction that only shows whether a record can be written. */
    public static Transaction<Boolean> probe(String name) {
        return on(name, (stored, now) -> new Outcome<>(List.of(new Write(name, new byte[] {0}, 0)), true));
    }
}
