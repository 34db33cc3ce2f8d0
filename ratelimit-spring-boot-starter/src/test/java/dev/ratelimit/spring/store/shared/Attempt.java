package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Result.Status;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * One call of a {@link Client}, as a line of an instance's record. Its times are those of {@link #now}.
 *
 * @param byStore whether the store gave the answer
 * @param counts whether it was admitted and is to be charged, which a correct login is not
 */
record Attempt(
        int instance,
        Client client,
        String key,
        long began,
        long ended,
        Status status,
        boolean byStore,
        boolean counts,
        long remaining) {

    /** Returns microseconds on a clock that all processes share. */
    static long now() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }

    boolean isOutageAdmission() {
        return counts && !byStore;
    }

    String line() {
        return "%s %s %s %s %s %s %s %s %s"
                .formatted(instance, Client.ALL.indexOf(client), key, began, ended, status, byStore, counts, remaining);
    }

    static Attempt parse(String line) {
        String[] words = line.split(" ", -1);
        return new Attempt(
                Integer.parseInt(words[0]),
                Client.ALL.get(Integer.parseInt(words[1])),
                words[2],
                Long.parseLong(words[3]),
                Long.parseLong(words[4]),
                Status.valueOf(words[5]),
                Boolean.parseBoolean(words[6]),
                Boolean.parseBoolean(words[7]),
                Long.parseLong(words[8]));
    }
}
