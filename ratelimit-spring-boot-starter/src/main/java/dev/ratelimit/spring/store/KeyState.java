package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.Usage;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Result.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/**
 * The rules of one key: its usage, ban, holds, credit and warning. {@code key.lua} and {@code standing.lua} are the only
 * other copy. Safe to share between threads. It takes a lock only where its usage and its standing change together.
 */
public class KeyState extends Usage {
    /** Replaced under this state's lock. */
    private volatile Standing standing = Standing.PLAIN;

    /** Creates the state of a key that has used nothing. */
    public KeyState() {}

    /**
     * Decides on one request. The first of these applies:
     *
     * <ol>
     *   <li>A cost that can never fit is refused for {@link Decision#NEVER}.
     *   <li>A banned key is refused for the rest of its ban, and has nothing remaining.
     *   <li>Permits that fit within {@code maxWaitNow}, beside those that are held, are granted.
     *   <li>A key that would be within {@code maxWait} if its held permits came back is busy.
     *   <li>Any other key is refused until it would be. That starts its ban, which lasts at least as long.
     * </ol>
     *
     * @param now a recent reading of {@code time}
     */
    public final Result acquire(Acquire request, long now, TimeSource time) {
        if (!request.keyspace().options.needsLock() && !standing.credit().isLeft(now)) {
            return decide(request, Credit.NONE, now, time);
        }
        synchronized (this) {
            if (request.warnAt() == 0) {
                return decide(request, standing.credit(), now, time);
            }
            rearmWarning(request.limits(), now);
            Result result = decide(request, standing.credit(), now, time);
            return crossesWarning(request, now) ? result.with(result.notes().crossing()) : result;
        }
    }

    private Result decide(Acquire request, Credit credit, long now, TimeSource time) {
        Limits plain = request.limits();
        long cost = request.cost();
        long held = standing.held();
        boolean hold = request.hold() != 0;
        boolean hasCredit = credit.isLeft(now);
        Limits limits = hasCredit
                ? credit.addTo(plain, now, each -> look(each, cost, held, now).waitNanos())
                : plain;
        boolean banned = isBanned(now);
        boolean takes = request.takes() && !banned;
        Decision decision =
                takes ? take(limits, cost, held, hold, request.maxWaitNow(), now, time) : look(limits, cost, held, now);
        if (takes && decision.allowed()) {
            if (hold) {
                addHeld(cost);
            }
            boolean usesCredit = hasCredit && !limits.equals(plain) && (!hold || longestIsLeaky(plain));
            long fromCredit = usesCredit ? spendCredit(cost, now) : 0;
            Decision granted = hasCredit ? withCredit(decision, plain) : decision;
            return new Result(
                    request, Status.GRANTED, granted, cost, standing.held(), this, null, notes(fromCredit, now));
        }
        decision = hasCredit ? withCredit(decision, plain) : decision;
        if (hasCredit && held > 0) {
            limits = credit.addTo(plain, now, each -> waitAfterRelease(each, cost, now));
        }
        if (!limits.canFit(cost)) {
            return answer(request, Status.REFUSED, decision, now);
        }
        long wait = decision.waitNanos();
        if (!banned && !takes && wait <= request.maxWaitNow()) {
            return answer(request, Status.FITS, new Decision(true, now, wait, decision.quotas()), now);
        }
        long overLimit = (held > 0 ? waitAfterRelease(limits, cost, now) : wait) - request.maxWait();
        if (!banned && overLimit <= 0) {
            return answer(request, Status.BUSY, decision.refusedFor(Result.NOMINAL_WAIT), now);
        }
        List<Long> bans = request.intent() == Intent.PEEK || !mayBan(now)
                ? List.of()
                : request.keyspace().options.bans();
        Decision refusal = decision.refusedFor(refuse(overLimit, bans, now));
        return answer(request, Status.REFUSED, isBanned(now) ? withNothingLeft(refusal) : refusal, now);
    }

    private Result answer(Acquire request, Status status, Decision decision, long now) {
        return new Result(request, status, decision, 0, standing.held(), this, null, notes(0, now));
    }

    private Result.Notes notes(long fromCredit, long now) {
        return Result.Notes.of(isBanned(now), false, creditAt(now), fromCredit);
    }

    protected final Credit creditAt(long now) {
        Credit credit = standing.credit();
        return credit.until() > now ? credit : Credit.NONE;
    }

    /** Returns a decision whose quotas include the credit that is left now. */
    private Decision withCredit(Decision decision, Limits plain) {
        long at = decision.epochNanos();
        Function<Limits, List<Quota>> quotas =
                each -> look(each, 0, standing.held(), at).quotas();
        Limits limits = standing.credit()
                .addTo(
                        plain,
                        at,
                        each -> quotas.apply(each).get(plain.longest()).nextNanos());
        return decision.with(quotas.apply(limits));
    }

    /** Returns how many of the permits the credit has paid. */
    private long spendCredit(long permits, long now) {
        long paid = Math.min(permits, standing.credit().leftAt(now));
        if (paid > 0) {
            standing = standing.with(standing.credit().plus(-paid));
        }
        return paid;
    }

    private static boolean longestIsLeaky(Limits limits) {
        return limits.isLeaky(limits.longest());
    }

    /** Lets a key be warned again once it has regained a tenth of its limit, so that hovering gives one warning. */
    private void rearmWarning(Limits limits, long now) {
        if (standing.warnedUntil() > now) {
            Quota quota = longestQuota(limits, now);
            long burst = quota.limit().burst();
            if (quota.remaining() >= Math.min(burst, standing.warnedAt() + Math.max(1, burst / 10))) {
                standing = standing.warned(0, Long.MIN_VALUE);
            }
        }
    }

    /** Returns whether the use of the longest limit has reached the share for the first time. Holds are no use yet. */
    private boolean crossesWarning(Acquire request, long now) {
        Quota quota = longestQuota(request.limits(), now);
        long burst = quota.limit().burst();
        long low = burst - (long) Math.ceil((double) burst * request.warnAt() / StoreOptions.WHOLE);
        if (burst == 0 || quota.remaining() > low || longestIsLeaky(request.limits())) {
            return false;
        }
        boolean isNews = standing.warnedUntil() <= now || standing.warnedAt() != low;
        standing = standing.warned(low, now + quota.resetNanos());
        return isNews;
    }

    private Quota longestQuota(Limits limits, long now) {
        return look(limits.withCredit(standing.credit().leftAt(now)), 0, 0, now)
                .quotas()
                .get(limits.longest());
    }

    private static Decision withNothingLeft(Decision refusal) {
        long wait = refusal.waitNanos();
        List<Quota> empty = refusal.quotas().stream()
                .map(quota -> new Quota(quota.limit(), 0, wait, Math.max(wait, quota.resetNanos())))
                .toList();
        return new Decision(false, refusal.epochNanos(), wait, empty);
    }

    /** See {@link Keyspace#tryAcquire}. */
    public final long tryAcquire(StoreOptions options, Limits limits, long cost, long now, TimeSource time) {
        if (options.warnAt() > 0 || standing.credit().isLeft(now)) {
            return Keyspace.UNDECIDED;
        }
        if (!options.hasHolds()) {
            return takeOrRefuse(options, limits, cost, now, time);
        }
        synchronized (this) {
            return standing.held() > 0 ? Keyspace.UNDECIDED : takeOrRefuse(options, limits, cost, now, time);
        }
    }

    private long takeOrRefuse(StoreOptions options, Limits limits, long cost, long now, TimeSource time) {
        boolean banned = isBanned(now);
        long wait = banned ? waitFor(limits, cost, now) : tryTake(limits, cost, now, time);
        return (wait == 0 && !banned) || wait == Decision.NEVER ? wait : refuse(wait, options.bans(), now);
    }

    /** Starts a ban unless one is running, and returns how long the key stays refused. */
    private long refuse(long wait, List<Long> bans, long now) {
        if (!bans.isEmpty() && !isBanned(now)) {
            synchronized (this) {
                standing = isBanned(now) ? standing : standing.banned(bans, wait, now);
            }
        }
        return Math.max(now + wait, standing.bannedUntil()) - now;
    }

    /** See {@link Change.Settle}. */
    @SuppressWarnings("ReferenceEquality") // A grant names the very state that paid for it.
    public final synchronized void settle(Change.Settle settle, long now) {
        Result grant = settle.grant();
        Limits limits = grant.request().limits();
        boolean wasHeld = grant.request().hold() != 0;
        boolean paidHere = grant.payer() == this;
        long refund = Math.max(0, grant.permits() - settle.permits());
        rearmWarning(limits, now);
        if (wasHeld) {
            chargeCreditFirst(limits, grant.permits() - refund, true, now);
            addHeld(paidHere ? -grant.permits() : 0);
        }
        chargeCreditFirst(limits, settle.permits() - grant.permits(), false, now);
        if (!paidHere || refund == 0) {
            return;
        }
        // The credit paid first, so it is refunded last, and only while it lasts.
        long fromCredit = grant.notes().fromCredit();
        if (wasHeld) {
            refundTurns(limits.withCredit(fromCredit), refund, grant.permits(), grant.decision(), now);
        } else {
            refund(limits.withCredit(fromCredit), refund, grant.permits(), grant.decision(), now);
        }
        if (fromCredit > settle.permits() && grant.notes().credit().until() > now) {
            standing = standing.with(standing.credit().plus(fromCredit - settle.permits()));
        }
    }

    private void chargeCreditFirst(Limits limits, long permits, boolean wereHeld, long now) {
        if (permits > 0) {
            long fromCredit = wereHeld && longestIsLeaky(limits) ? 0 : spendCredit(permits, now);
            charge(limits.withCredit(fromCredit), permits, wereHeld, now);
        }
    }

    /** Adds what was spent elsewhere, and then its ban and its credit. */
    public final synchronized void add(Spending spending, long now) {
        Limits limits = spending.limits();
        for (Spending.Entry entry : spending.entries()) {
            long fromCredit = entry.limit() == limits.longest() ? spendCredit(Math.max(0, entry.permits()), now) : 0;
            chargeOne(limits.withCredit(fromCredit), entry.limit(), entry.permits(), entry.at(), now);
        }
        standing = standing.bannedUntil(spending.bannedUntil(), spending.bans(), now)
                .with(standing.credit().plus(spending.credit(), now));
    }

    /** Describes this in a few entries, from which {@link #add} can go on elsewhere. */
    public final Spending spending(Limits limits, long now) {
        List<Spending.Entry> entries = new ArrayList<>(limits.list().size());
        boolean exact = true;
        for (int i = 0; i < limits.list().size(); i++) {
            int index = i;
            exact &= describe(limits, index, now, (at, permits) -> entries.add(new Spending.Entry(index, at, permits)));
        }
        return new Spending(
                limits, entries, Math.max(0, standing.bannedUntil()), standing.bansAt(now), creditAt(now), exact);
    }

    /** Writes the standing, but for the holds, as {@link #write} does the usage. */
    protected final void writeStanding(long now, LongConsumer out) {
        standing.write(now, out);
    }

    /** Replaces the standing with one that was written, and moves its times by so much. */
    protected final synchronized void readStanding(LongSupplier in, long shift) {
        standing = Standing.read(in, shift);
    }

    /** Returns false while the usage is only an estimate, which is no ground for a ban. */
    protected boolean mayBan(long now) {
        return true;
    }

    protected final long bannedUntil() {
        return standing.bannedUntil();
    }

    protected final int bans() {
        return standing.bans();
    }

    /** Sets the permits that are held, for a state whose holds are listed elsewhere. */
    public final synchronized void setHeld(long permits) {
        if (permits != standing.held()) {
            addHeld(permits - standing.held());
        }
    }

    private synchronized void addHeld(long permits) {
        standing = standing.holding(permits);
    }

    private boolean isBanned(long now) {
        return standing.bannedUntil() > now;
    }

    /** Returns the moment from which this equals a new state. */
    public final long mattersUntil() {
        return standing.held() > 0 ? Long.MAX_VALUE : mattersWithoutHoldsUntil();
    }

    /** Returns the moment from which only holds set this apart from a new state. */
    public final long mattersWithoutHoldsUntil() {
        return Math.max(freshAt(), standing.mattersUntil());
    }

    /** Returns whether forgetting this would lose a ban, a hold or a credit, or free at least half of a limit. */
    public final boolean isProtected(long now) {
        return standing.held() > 0 || standing.mattersUntil() > now || isHalfSpent(now);
    }
}
