package dev.ratelimit.spring.store;

import dev.ratelimit.Limits;
import java.util.List;

/**
 * Permits of one key with the moments at which they were spent, and its standing. A shared store describes a key this way, so
 * that an instance can go on from there in an outage, and the instance reports the same way what it has admitted. Times
 * are epoch nanoseconds on the store's clock.
 *
 * @param entries for each limit, oldest first
 * @param bannedUntil 0 if there is no ban
 * @param bans how many bans in a row the key has had, if they grow
 * @param exact false if some permits are dated later than they were spent, to keep the entries few
 */
public record Spending(Limits limits, List<Entry> entries, long bannedUntil, int bans, Credit credit, boolean exact) {

    /** Returns until when its credit or its run of bans counts, or 0. */
    public long standsUntil() {
        return Math.max(credit.until(), bans > 0 ? bannedUntil + Standing.BAN_MEMORY : 0);
    }

    /** Returns this without the entries that give permits back. */
    public Spending withoutRefunds() {
        return new Spending(
                limits, entries.stream().filter(entry -> entry.permits > 0).toList(), bannedUntil, bans, credit, exact);
    }

    /** Returns this without its ban. */
    public Spending withoutBan() {
        return new Spending(limits, entries, 0, 0, credit, exact);
    }

    Spending later(long nanos) {
        return new Spending(
                limits,
                entries.stream()
                        .map(entry -> new Entry(entry.limit, entry.at + nanos, entry.permits))
                        .toList(),
                bannedUntil > 0 ? bannedUntil + nanos : 0,
                bans,
                new Credit(credit.permits(), credit.until() + nanos),
                exact);
    }

    /**
     * Permits spent under one limit.
     *
     * @param limit a position in the limits
     * @param at for a bucket, the moment from which they refill
     * @param permits negative for a refund of permits that were reported earlier
     */
    public record Entry(int limit, long at, long permits) {}
}
