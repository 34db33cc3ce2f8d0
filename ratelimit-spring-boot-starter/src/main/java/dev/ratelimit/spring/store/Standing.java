package dev.ratelimit.spring.store;

import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;

/**
 * All of a key's state that is not its usage. Few keys have any, so the rest share {@link #PLAIN} and stay smaller.
 *
 * @param bans how many it has had without a day between them, under a policy whose bans grow
 * @param warnedAt the remainder of its longest limit at which it has been warned
 * @param warnedUntil when that limit will be whole again
 */
record Standing(long bannedUntil, int bans, long held, Credit credit, long warnedAt, long warnedUntil) {
    static final Standing PLAIN = new Standing(Long.MIN_VALUE, 0, 0, Credit.NONE, 0, Long.MIN_VALUE);
    static final long BAN_MEMORY = TimeUnit.DAYS.toNanos(1);

    /** Returns this once its next ban has begun, which lasts at least as long as a wait. */
    Standing banned(List<Long> lengths, long wait, long now) {
        int earlier = Math.min(bansAt(now), lengths.size() - 1);
        return bannedUntil(now + Math.max(lengths.get(earlier), wait), lengths.size() > 1 ? earlier + 1 : 0, now);
    }

    /** Returns this with a ban and a count of bans, unless it has a longer or a higher one. */
    Standing bannedUntil(long end, int count, long now) {
        return new Standing(
                Math.max(bannedUntil, end), Math.max(bansAt(now), count), held, credit, warnedAt, warnedUntil);
    }

    int bansAt(long now) {
        return bannedUntil + BAN_MEMORY > now ? bans : 0;
    }

    Standing holding(long more) {
        return new Standing(bannedUntil, bans, held + more, credit, warnedAt, warnedUntil);
    }

    Standing with(Credit changed) {
        return new Standing(bannedUntil, bans, held, changed, warnedAt, warnedUntil);
    }

    Standing warned(long remainder, long until) {
        return new Standing(bannedUntil, bans, held, credit, remainder, until);
    }

    /** Returns the moment from which all but its holds can be forgotten. */
    long mattersUntil() {
        long ban = bans > 0 ? bannedUntil + BAN_MEMORY : bannedUntil;
        return Math.max(Math.max(ban, warnedUntil), credit.until() > 0 ? credit.until() : Long.MIN_VALUE);
    }

    /** Writes a 0 if only the holds matter. Otherwise it writes a 1 and all fields but the holds, with 0 for no time. */
    void write(long now, LongConsumer out) {
        if (mattersUntil() <= now) {
            out.accept(0);
        } else {
            LongStream.of(1, bannedUntil, bans, credit.permits(), credit.until(), warnedAt, warnedUntil)
                    .forEach(number -> out.accept(number == Long.MIN_VALUE ? 0 : number));
        }
    }

    static Standing read(LongSupplier in, long shift) {
        if (in.getAsLong() == 0) {
            return PLAIN;
        }
        LongSupplier time = () -> Math.max(0, in.getAsLong() + shift);
        return new Standing(
                time.getAsLong(),
                (int) in.getAsLong(),
                0,
                new Credit(in.getAsLong(), time.getAsLong()),
                in.getAsLong(),
                time.getAsLong());
    }
}
