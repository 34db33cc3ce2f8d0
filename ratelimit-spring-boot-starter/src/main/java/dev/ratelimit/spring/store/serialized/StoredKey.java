package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.Decision;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.KeyState;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Spending;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One key during one transaction, which reads the clock once. It adds to the rules of a key what only a shared store needs:
 * holds that lapse, leases, and charges that can be repeated. Its numbers are the serial, the usage, the standing, the
 * holds, and the ids of the latest charges.
 */
final class StoredKey extends KeyState {

    private static final int MOST_CHARGE_IDS = 128;

    /** A clock that is behind a key's time by less than this has not been set back. */
    private static final long SMALL_STEP = TimeUnit.SECONDS.toNanos(1);

    private static final long LEAKY_LOAN = TimeUnit.MILLISECONDS.toNanos(1);

    /** How far a key's time may run ahead of the clock, for the calls that share a reading. It covers a loan. */
    private static final long LONGEST_LEAD = 2 * LEAKY_LOAN;

    /** The reading of the store's clock. */
    private final long clock;

    private long now;
    private boolean hasGranted;

    /** Tells this state from one made after a reset. */
    private final Long serial;

    final StoredHolds holds = new StoredHolds();
    private final Deque<Long> chargeIds = new ArrayDeque<>(0);

    /** Creates the state of a key that has used nothing. */
    StoredKey(long clock) {
        this(clock, clock, ThreadLocalRandom.current().nextLong());
    }

    private StoredKey(long clock, long now, long serial) {
        this.clock = clock;
        this.now = now;
        this.serial = serial;
    }

    /**
     * Reads a state, whose time never runs backwards.
     *
     * @param isOneClock whether all instances read the same clock. If that was set back, the state goes back with it.
     * @throws IllegalArgumentException if the bytes are no state
     */
    static StoredKey read(byte[] bytes, Limits expected, long clock, boolean isOneClock) {
        var in = new StateBytes.Reader(bytes);
        long from = Math.max(clock, in.writtenAt);
        long now = isOneClock && from - clock > SMALL_STEP ? clock : from;
        StoredKey key = new StoredKey(clock, now, in.getAsLong());
        key.read(in, expected, from, now);
        key.readStanding(in, now - from);
        key.holds.read(in, now - from, now);
        for (long left = in.getAsLong(); left > 0; left--) {
            key.chargeIds.add(in.getAsLong());
        }
        return key;
    }

    /** Returns what to write in place of the bytes that are stored, if anything. */
    Transaction.@Nullable Write toWrite(String name, byte @Nullable [] stored) {
        long life = Math.max(now, Math.max(mattersWithoutHoldsUntil(), holds.mattersUntil())) - now;
        if (stored == null && life == 0) {
            return null;
        }
        var out = new StateBytes.Writer();
        out.accept(serial);
        write(now, out);
        writeStanding(now, out);
        holds.write(out);
        out.accept(chargeIds.size());
        chargeIds.forEach(out::accept);
        byte[] bytes = out.finish(now);
        return stored == null || StateBytes.differ(stored, bytes) ? new Transaction.Write(name, bytes, life) : null;
    }

    Result acquire(Acquire request) {
        setHeld(holds.permits());
        reachTurn(request);
        long leased = request.takes() && request.lease() > 0 ? spare(request) : 0;
        Result own = acquire(leased > 0 ? request.plus(leased) : request, now, () -> now);
        hasGranted |= own.isGrant();
        if (own.isGrant() && request.hold() != 0) {
            holds.put(own, now);
        }
        Spending spending = spending(request.limits(), now);
        return new Result(
                request, own.status(), own.decision(), own.permits(), own.held(), serial, spending, own.notes());
    }

    /** The calls of a batch came at different moments, so a fast leaky bucket must not refuse all but the first. */
    private void reachTurn(Acquire request) {
        if (hasGranted && request.takes() && request.limits().hasLeakyBucket()) {
            long wait = waitFor(request.limits(), request.cost(), now);
            if (wait > request.maxWaitNow() && wait <= clock + LONGEST_LEAD - now) {
                now += wait;
            }
        }
    }

    /** A lease leaves half of what there is to other instances. A leaky bucket stores nothing, and lends a moment's flow. */
    private long spare(Acquire request) {
        long spare = creditAt(now).permits() > 0 ? 0 : request.lease();
        List<Decision.Quota> quotas = look(request.limits(), 0, 0, now).quotas();
        for (int i = 0; i < quotas.size(); i++) {
            Decision.Quota quota = quotas.get(i);
            Limit limit = quota.limit();
            spare = Math.min(
                    spare,
                    request.limits().isLeaky(i)
                            ? limit.permits() * LEAKY_LOAN / limit.period().toNanos()
                            : (quota.remaining() - request.cost()) / 2);
        }
        return spare > 0 && waitFor(request.limits(), request.cost() + spare, now) == 0 ? spare : 0;
    }

    void settle(Change.Settle settle) {
        Result grant = settle.grant();
        holds.remove(grant);
        settle(new Change.Settle(grant.paidBy(serial.equals(grant.payer()) ? this : null), settle.permits()), now);
    }

    void renew(Change.Renew renew) {
        if (holds.remove(renew.grant()) || renew.restores()) {
            holds.put(renew.grant(), now);
        }
    }

    /** Adds a charge once, given the time on the clock of the instance that dated it. */
    void charge(Change.Charge dated, long instanceTime) {
        Change.Charge charge = dated.onClock(now - instanceTime);
        if (chargeIds.contains(charge.id())) {
            return;
        }
        if (chargeIds.size() == MOST_CHARGE_IDS) {
            chargeIds.remove();
        }
        chargeIds.add(charge.id());
        Change.Charge.Basis basis = charge.basis();
        boolean wasReset = basis != null && !serial.equals(basis.payer()) && now < basis.wholeAt();
        add(notAfterNow(wasReset ? charge.spending().withoutBan() : charge.spending()), now);
    }

    /** Permits that were dated ahead would open a window that has not begun, and close the present one to everybody. */
    private Spending notAfterNow(Spending spending) {
        List<Spending.Entry> entries = spending.entries().stream()
                .map(entry -> new Spending.Entry(entry.limit(), Math.min(entry.at(), now), entry.permits()))
                .toList();
        return new Spending(
                spending.limits(),
                entries,
                spending.bannedUntil(),
                spending.bans(),
                spending.credit(),
                spending.exact());
    }

    /** Returns the state after a reset, which keeps the key's time. */
    StoredKey reset() {
        return new StoredKey(clock, now, ThreadLocalRandom.current().nextLong());
    }
}
