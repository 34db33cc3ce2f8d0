package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Result.Status;
import java.util.List;
import java.util.function.Predicate;

/**
 * All that happened to one key in a {@link FaultRun}.
 *
 * @param attempts those of each instance are in order
 * @param lost by how many calls its count may err
 * @param stored the count that the store had in the end
 * @param endsRefused whether the store then refused it under a far higher limit, as only a ban would
 */
record KeyHistory(Client client, String key, List<Attempt> attempts, long lost, long stored, boolean endsRefused) {

    long limit() {
        return client.habit().permits;
    }

    long count(Predicate<Attempt> which) {
        return attempts.stream().filter(which).count();
    }

    long admitted() {
        return count(Attempt::counts);
    }

    boolean wasRefused() {
        return count(attempt -> attempt.status() == Status.REFUSED) > 0;
    }

    /** A steady client's permits are back within a second, so its count cannot be compared. */
    boolean isMiscounted() {
        return client.habit() != Client.Habit.STEADY && Math.abs(stored - admitted()) > lost;
    }

    /** Returns the most that an instance admitted by itself beyond what the store had last told it was left. */
    long excessInOutages(int instance) {
        long left = limit();
        long excess = 0;
        for (Attempt attempt : attempts) {
            if (attempt.instance() == instance) {
                left = attempt.byStore() ? attempt.remaining() : left - (attempt.counts() ? 1 : 0);
                excess = Math.max(excess, -left);
            }
        }
        return excess;
    }

    /** Returns the most by which the store went over the limit with a grant, given what it had certainly heard of. */
    long excessOfStore() {
        return attempts.stream()
                .filter(attempt -> attempt.byStore() && attempt.counts())
                .mapToLong(grant -> heardBefore(grant, 0) + heardBefore(grant, 1) + 1 - limit())
                .reduce(0, Math::max);
    }

    /** Each call that the store answers has brought along what its instance admitted earlier. */
    private long heardBefore(Attempt grant, int instance) {
        long admitted = 0;
        long heard = 0;
        for (Attempt attempt : attempts) {
            if (attempt.equals(grant) && attempt.instance() == instance) {
                return admitted;
            }
            if (attempt.instance() == instance) {
                admitted += attempt.counts() ? 1 : 0;
                heard = attempt.byStore() && attempt.ended() < grant.began() ? admitted : heard;
            }
        }
        return heard;
    }

    @Override
    public String toString() {
        return "%s: limit %d, %d admitted (%d without the store), %d in the store, %d lost"
                .formatted(key, limit(), admitted(), count(Attempt::isOutageAdmission), stored, lost);
    }
}
