package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What one request asks of one policy, and what became of it. One thread decides it, and any may then settle it. */
public final class Claim {

    /**
     * How far ahead code reserves. It waits in line for a turn that is further off, because a reservation makes all later
     * calls of its key wait too, and requests should not be refused until next month for a job's sake.
     */
    private static final long LONGEST_QUEUE_IN_CODE = TimeUnit.MINUTES.toNanos(1);

    final Policy policy;
    final String key;
    final Tier tier;

    /** Code's permits always count, and code waits for a block to end where a request would be refused. */
    final boolean isFromCode;

    private final Mode mode;
    private final boolean secret;
    private final Limits rates;
    private final long maxWait;
    private long cost;

    /** What earlier stages of the request have paid into this budget. */
    private long paidEarlier;

    /** Null without a concurrent limit. An earlier stage's slot serves for the later ones. */
    private @Nullable Slot slot;

    private boolean asksForSlot;

    /** Null until a store has been asked about the rates, which it never is if there are none. */
    private @Nullable Result result;

    private Decision decision = Decision.UNLIMITED;

    /** Made when it is first settled, which most claims never are. */
    private @Nullable Payment payment;

    private boolean isSettled;

    Claim(Policy policy, String key, boolean secret, Tier tier, long cost, long maxWait, boolean isFromCode) {
        this.policy = policy;
        this.mode = policy.mode();
        this.key = key;
        this.secret = secret;
        this.tier = tier;
        this.cost = cost;
        this.maxWait = maxWait;
        this.isFromCode = isFromCode;
        Limits limits = mode == Mode.OFF ? Limits.NONE : tier.limits();
        this.rates = limits.rates();
        this.asksForSlot = limits.concurrent() != null;
        this.slot = asksForSlot ? new Slot(policy.slots, key, limits) : null;
    }

    /** Returns a copy of a claim that is never decided itself, under the limits and the mode that apply by now. */
    public Claim copy() {
        return new Claim(policy, key, secret, tier, cost, maxWait, isFromCode);
    }

    /**
     * Takes and counts the permits of a call that has no other claim and needs no report, if they are simply there.
     * After false, nothing has been taken or counted, and an {@link Admission} has to decide.
     */
    public boolean tryAcquire() {
        return maxWait == 0
                && countOnly() == null
                && policy.tryAcquire(key, tier, cost, policy.clock.epochNanos()) == 0;
    }

    boolean sharesBudgetWith(Claim other) {
        return policy == other.policy && key.equals(other.key);
    }

    /** Leaves out what an earlier stage has paid into this budget. */
    void deduct(Claim earlier) {
        cost -= earlier.cost;
        paidEarlier += earlier.cost;
        if (earlier.slot != null) {
            slot = earlier.slot;
            asksForSlot = false;
        }
    }

    /** Takes over the cost of another claim of its stage on the same budget. */
    void absorb(Claim twin) {
        cost += Math.min(twin.cost, Long.MAX_VALUE - paidEarlier - cost);
    }

    boolean isCovered() {
        return cost <= 0;
    }

    /** Returns false if it was refused or refunded, or would have fitted in a stage that another policy refused. */
    boolean hasPaid() {
        boolean hasAll = (result == null || result.isGrant()) && (!asksForSlot || holdsSlot());
        return hasAll || !(isAllowed() || isEnforced());
    }

    boolean isUnlimited() {
        return rates.isUnlimited() && slot == null;
    }

    /**
     * Adds what to ask the store. The slot goes first, because giving it back is always exact.
     *
     * @param mayQueue whether the caller has a place to wait in
     * @param waited how much of its wait it has used up
     */
    void ask(List<Acquire> requests, boolean mayQueue, long waited) {
        Intent intent = mode == Mode.SHADOW ? Intent.TRY : Intent.TAKE;
        if (asksForSlot && slot != null) {
            requests.add(slot.request(intent, Operation.newId()));
        }
        if (!rates.isUnlimited()) {
            // A cost that can never fit as a whole must not look as if it could in two parts.
            long permits = rates.canFit(cost + paidEarlier) ? cost : cost + paidEarlier;
            // A shadow policy takes its place in the queue as it would for real, and only skips the waiting.
            long maxWaitNow = mayQueue || mode == Mode.SHADOW ? Math.max(0, maxWait - waited) : 0;
            maxWaitNow = isFromCode ? Math.min(maxWaitNow, LONGEST_QUEUE_IN_CODE) : maxWaitNow;
            long hold = countOnly() == null ? 0 : Operation.newId();
            Keyspace keys = policy.keyspace();
            requests.add(new Acquire(
                    keys, keys.id(key), intent, rates, permits, maxWait, maxWaitNow, hold, 0, policy.warnAt(mode)));
        }
    }

    /** Takes its results from a position on, and returns the position after them. */
    int accept(List<Result> results, int from) {
        int next = from;
        if (asksForSlot && slot != null) {
            slot.accept(results.get(next++));
        }
        learn(rates.isUnlimited() ? null : results.get(next++));
        if (result != null) {
            warnIfCrossed(result);
        }
        return next;
    }

    private void learn(@Nullable Result latest) {
        result = latest;
        Decision ofRates = latest == null ? Decision.UNLIMITED : latest.decision();
        decision = slot == null ? ofRates : slot.join(ofRates);
    }

    void warnIfCrossed(Result latest) {
        policy.warnIfCrossed(key, latest);
    }

    /** Returns a peek at the wait for the same request again, or null if its decision already gives that wait. */
    @Nullable
    Acquire repeat() {
        if (result == null || !isEnforced()) {
            return null;
        }
        boolean mayBeLonger =
                isAllowed() ? isGranted() && result.decision().remaining() < cost + paidEarlier : paidEarlier > 0;
        return mayBeLonger ? policy.peek(key, rates, cost + paidEarlier, maxWait) : null;
    }

    /** Returns true once. */
    synchronized boolean markSettled() {
        boolean isFirst = !isSettled;
        isSettled = true;
        return isFirst;
    }

    private synchronized Payment payment() {
        payment = payment != null ? payment : new Payment(this, Objects.requireNonNull(result));
        return payment;
    }

    /**
     * Settles its share of a true cost. Where several stages have paid into one budget, each keeps up to what it paid, in
     * order, and the last is charged the rest.
     */
    void settle(long wholeCost, boolean isLast, Settlement into) {
        long rest = Math.max(0, wholeCost - paidEarlier);
        if (isGranted()) {
            payment().settle(isLast ? rest : Math.min(rest, cost), into);
        }
    }

    void endHold(boolean counts, Settlement into) {
        payment().endHold(counts, into);
    }

    /** Gives back its permits, and learns what its key has left after that. */
    void refund(Settlement into) {
        if (isGranted()) {
            payment().refund(into, later -> learn(Objects.requireNonNull(result).refunded(later)));
        }
    }

    boolean holdsSlot() {
        return slot != null && slot.isHeld();
    }

    void freeSlot(Settlement into) {
        if (asksForSlot && slot != null) {
            slot.free(into);
        }
    }

    /** Returns how many slots were left after its own. */
    long freeSlots() {
        return slot != null && slot.isHeld() ? slot.result().decision().remaining() : 0;
    }

    /** Turns it into a refusal that says to come back soon, for a caller that has stopped waiting. */
    void giveUp(boolean isUnavailable) {
        long now = decision.quotas().isEmpty() ? policy.clock.epochNanos() : decision.epochNanos();
        decision = new Decision(false, now, Result.NOMINAL_WAIT, decision.quotas(), isUnavailable);
    }

    /** Counts its decision in the meters, and announces a key that starts being refused. */
    void count() {
        // In enforce mode, a request that only undecided ones are keeping out would have waited for them.
        if (decision.allowed() || (mode == Mode.SHADOW && isBusy() && !lacksSlot())) {
            if (paidEarlier == 0 && mode != Mode.OFF) {
                tier.allowed.increment();
            }
        } else if (decision.storeUnavailable()) {
            tier.countRefusal(mode);
        } else if (policy.countRefusal(key, secret, tier, mode, policy.clock.epochNanos(), decision.waitNanos())) {
            policy.announce(key, decision);
        }
    }

    /** Returns how long its caller may wait in a queue. */
    long maxWait() {
        return isEnforced() ? maxWait : 0;
    }

    /** Returns the outcomes that count, or null if the permits are charged at once. */
    @Nullable
    CountOnly countOnly() {
        return isFromCode ? null : policy.spec().countOnly();
    }

    boolean isGranted() {
        return result != null && result.isGrant();
    }

    /** Returns a line in which others of its key already wait for what it would wait for. */
    @Nullable
    Lines lineAhead() {
        if (maxWait() > 0 && isFromCode && policy.distantTurns.hasWaiters(key)) {
            return policy.distantTurns;
        }
        return maxWait() > 0 && asksForSlot && policy.slots.lines.hasWaiters(key) ? policy.slots.lines : null;
    }

    /** Returns the line in which to wait after its refusal, or null if only undecided requests are in its way. */
    @Nullable
    Lines lineToJoin() {
        if (isFromCode && (isBanned() || (result != null && result.status() == Status.BUSY && result.held() == 0))) {
            return policy.distantTurns;
        }
        return lacksSlot() ? policy.slots.lines : null;
    }

    boolean lacksSlot() {
        return asksForSlot && slot != null && slot.is(Status.BUSY);
    }

    /** Returns whether only held permits or slots are in its way. */
    boolean isBusy() {
        boolean slotRefuses = asksForSlot && slot != null && slot.is(Status.REFUSED);
        return !isAllowed() && !slotRefuses && (result == null || result.status() != Status.REFUSED);
    }

    boolean isBanned() {
        Result any = result != null ? result : slot != null ? slot.result() : null;
        return any != null && any.notes().banned();
    }

    boolean isAllowed() {
        return decision.allowed();
    }

    /** Returns whether this turns the request away. */
    public boolean refuses() {
        return !isAllowed() && isEnforced();
    }

    /** Returns whether this can refuse, and so whether the client may be told of it. */
    public boolean isEnforced() {
        return mode == Mode.ENFORCE;
    }

    /** Returns the permits that it has asked for. */
    public long cost() {
        return cost;
    }

    public Policy policy() {
        return policy;
    }

    /** Returns the latest decision. */
    public Decision decision() {
        return decision;
    }

    public RateLimitExceededException toException() {
        return new RateLimitExceededException(policy.name(), decision);
    }
}
