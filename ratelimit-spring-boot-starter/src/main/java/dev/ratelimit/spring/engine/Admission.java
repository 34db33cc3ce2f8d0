package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.support.EventLoops;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The claims of one request or call, over all its stages: ahead of authentication, after it, and at the handler. Its
 * holds and slots can be ended from any thread. All else is for the thread that serves the request.
 */
public final class Admission {

    /** What follows a wait is the application's code, which may block and may need the application's class loader. */
    private static final Executor POOL = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task, "ratelimit-call");
        thread.setDaemon(true);
        thread.setContextClassLoader(Admission.class.getClassLoader());
        return thread;
    });

    /** Starting a thread takes the pool's lock, which an event loop must not wait for. */
    public static final Executor CALL_THREADS = task -> EventLoops.runOffLoop(() -> POOL.execute(task));

    private final WaitingRoom room;
    private List<Claim> claims = List.of();

    /** The claims before this one paid for work that has been done. */
    private int committed;

    /** The call that has been decided ahead of time and has not started, and what it was granted. */
    private @Nullable Object prepaidCall;

    private volatile List<Claim> prepaid = List.of();

    /** The grants that wait for an outcome. Whoever removes one settles it. */
    private final List<Claim> holds = new ArrayList<>();

    private boolean awaitsOutcome;

    /** The claims that have taken a slot. */
    private List<Claim> inFlight = List.of();

    Admission(WaitingRoom room) {
        this.room = room;
    }

    /**
     * Decides the next stage, waiting if need be. A claim pays only what earlier stages have not paid into its budget.
     *
     * @return null if it is admitted, or else the refusing claim with the longest wait
     */
    public @Nullable Claim admit(List<Claim> asked) {
        List<Claim> stage = unpaid(asked);
        Claim refusing = stage.isEmpty() ? null : BlockingDecision.decide(new Stage(stage, room, Waiting.ON_THREAD));
        add(stage);
        return refusing;
    }

    /**
     * Decides as {@link #admit} does, and holds no thread while it waits.
     *
     * @param mayBlock whether this thread may wait for a store's answer
     * @param executor where to go on after a wait
     * @param abandoned once this is done, a wait ends in a refusal
     */
    public CompletableFuture<@Nullable Claim> admitAsync(
            List<Claim> asked, boolean mayBlock, Executor executor, CompletableFuture<?> abandoned) {
        List<Claim> stage = unpaid(asked);
        return decideAsync(stage, Waiting.UNCOUNTED, mayBlock, executor, abandoned);
    }

    /** As {@link #admitAsync}, for a request of a server without a thread for each. It counts toward {@code max-waiting}. */
    public CompletableFuture<@Nullable Claim> admitRequest(
            List<Claim> asked, Executor executor, CompletableFuture<?> abandoned) {
        List<Claim> stage = unpaid(asked);
        return stage.isEmpty()
                ? CompletableFuture.completedFuture(null)
                : decideAsync(stage, Waiting.ON_CONNECTION, false, executor, abandoned);
    }

    private CompletableFuture<@Nullable Claim> decideAsync(
            List<Claim> stage, Waiting waiting, boolean mayBlock, Executor executor, CompletableFuture<?> abandoned) {
        AsyncDecision decision = new AsyncDecision(new Stage(stage, room, waiting), executor, abandoned);
        decision.start(mayBlock);
        return decision.result.whenComplete((refusing, failure) -> add(stage));
    }

    private void add(List<Claim> stage) {
        claims = join(claims, stage);
        for (int i = 0; i < stage.size(); i++) {
            if (stage.get(i).countOnly() != null && stage.get(i).isGranted()) {
                addHolds(List.of(stage.get(i)));
            }
            if (stage.get(i).holdsSlot()) {
                synchronized (this) {
                    inFlight = join(inFlight, List.of(stage.get(i)));
                }
            }
        }
    }

    private List<Claim> unpaid(List<Claim> asked) {
        if (claims.isEmpty() && asked.size() < 2) {
            return asked;
        }
        List<Claim> stage = new ArrayList<>(asked.size());
        for (Claim claim : asked) {
            claims.stream()
                    .filter(earlier -> earlier.sharesBudgetWith(claim) && earlier.hasPaid())
                    .forEach(claim::deduct);
            if (!claim.isCovered()) {
                stage.stream()
                        .filter(claim::sharesBudgetWith)
                        .findAny()
                        .ifPresentOrElse(twin -> twin.absorb(claim), () -> stage.add(claim));
            }
        }
        return stage;
    }

    private static List<Claim> join(List<Claim> first, List<Claim> second) {
        return first.isEmpty()
                ? second
                : Stream.concat(first.stream(), second.stream()).toList();
    }

    /** Decides a call's stage as {@link #admit} does, before it is certain that the call will happen. */
    public @Nullable Claim prepay(Object call, List<Claim> asked) {
        int earlier = claims.size();
        return notePrepaid(call, earlier, admit(asked));
    }

    /** As {@link #prepay}, by way of {@link #admitRequest}. */
    public CompletableFuture<@Nullable Claim> prepayRequest(
            Object call, List<Claim> asked, Executor executor, CompletableFuture<?> abandoned) {
        int earlier = claims.size();
        return admitRequest(asked, executor, abandoned).thenApply(refusing -> notePrepaid(call, earlier, refusing));
    }

    private @Nullable Claim notePrepaid(Object call, int earlier, @Nullable Claim refusing) {
        if (refusing == null) {
            prepaidCall = call;
            prepaid = claims.subList(earlier, claims.size());
        }
        return refusing;
    }

    /** Returns whether a call has been paid for, and has yet to start. */
    public boolean hasPrepaid(Object call) {
        return prepaidCall == call;
    }

    /** Returns whether a call that is now starting has been paid for. */
    public boolean redeem(Object call) {
        if (!hasPrepaid(call)) {
            return false;
        }
        prepaidCall = null;
        prepaid = List.of();
        return true;
    }

    /** Refunds a call that was paid for and never started. */
    public void refundPrepaid() {
        List<Claim> unused = prepaid;
        prepaidCall = null;
        if (!unused.isEmpty()) {
            refund(unused, unused::contains).await();
            prepaid = List.of();
        }
    }

    /** Marks what has been granted so far as work done, which stays charged if a later stage is refused. */
    public void commit() {
        committed = claims.size();
    }

    /** Refunds all but the work done, for a request that is turned away. A refusal is no outcome to count. */
    public void withdraw() {
        withdrawal().await();
    }

    /** As {@link #withdraw}, and returns what completes when the claims know what their keys have left. */
    public CompletableFuture<?> withdrawAsync() {
        return withdrawal().submit();
    }

    private Settlement withdrawal() {
        return refund(claims.subList(committed, claims.size()), hold -> true);
    }

    private Settlement refund(List<Claim> charges, Predicate<Claim> whichHolds) {
        List<Claim> refunds = removeHolds(whichHolds);
        for (Claim claim : charges) {
            if (claim.isGranted() && claim.countOnly() == null) {
                refunds = join(refunds, List.of(claim));
            }
        }
        Settlement settlement = new Settlement();
        refunds.forEach(claim -> claim.refund(settlement));
        return settlement;
    }

    /** Returns the nanoseconds until a repeat would be admitted. It asks the store if an earlier stage used a limit up. */
    public long askRetryAfter() {
        return longestWait(repeats().await());
    }

    /** As {@link #askRetryAfter}, without waiting for the store. */
    public CompletableFuture<Long> askRetryAfterAsync() {
        return repeats().execute().thenApply(this::longestWait);
    }

    private Call repeats() {
        List<Acquire> repeats = new ArrayList<>(0);
        for (Claim claim : claims) {
            Acquire repeat = claim.repeat();
            if (repeat != null) {
                repeats.add(repeat);
            }
        }
        return new Call(List.of(), repeats);
    }

    private long longestWait(List<Result> repeats) {
        long longest = 0;
        for (Claim claim : claims) {
            longest = Math.max(longest, claim.refuses() ? claim.decision().waitNanos() : 0);
        }
        for (Result result : repeats) {
            longest = Math.max(
                    longest, result.decision().allowed() ? 0 : result.decision().waitNanos());
        }
        return longest;
    }

    /** Promises that {@link #settle} is going to be called. */
    public synchronized void expectOutcome() {
        awaitsOutcome = true;
    }

    /** Takes over the holds of a call within this request. Returns false if no outcome is to come. */
    public synchronized boolean adopt(Admission call) {
        if (awaitsOutcome) {
            addHolds(call.removeHolds(hold -> true));
        }
        return awaitsOutcome;
    }

    /** Charges the holds that count rejected credentials, so that no later refusal can release them. */
    public void credentialsRejected() {
        settle(removeHolds(hold -> counts(hold, new Outcome(0, true))), hold -> true);
    }

    /** Charges or releases the holds, as their policies count the outcome or not. The outcome is read if need be. */
    public void settle(Supplier<Outcome> outcome) {
        synchronized (this) {
            awaitsOutcome = false;
        }
        List<Claim> open = removeHolds(hold -> true);
        if (!open.isEmpty()) {
            Outcome known = outcome.get();
            settle(open, hold -> counts(hold, known));
        }
    }

    private boolean counts(Claim hold, Outcome outcome) {
        return Objects.requireNonNull(hold.countOnly()).counts(outcome) && !prepaid.contains(hold);
    }

    /** Nobody waits for this: until it arrives, the holds themselves keep others from the permits. */
    private static void settle(List<Claim> open, Predicate<Claim> counts) {
        Settlement settlement = new Settlement();
        open.forEach(hold -> hold.endHold(counts.test(hold), settlement));
        settlement.send();
    }

    /** Returns whether {@link #end} has to be called. */
    public boolean hasSlots() {
        return !inFlight.isEmpty();
    }

    /** Frees its slots, without waiting for the store. */
    public void end() {
        List<Claim> held;
        synchronized (this) {
            held = inFlight;
        }
        new PaidClaims(held, PaidClaims.Kind.NON_BLOCKING).close();
    }

    /** Gives what was paid under a policy its true cost, unless the application has done that. */
    public void settle(Policy policy, long permits) {
        paidUnder(policy).settleOnce(permits);
    }

    PaidClaims paidUnder(Policy policy) {
        return new PaidClaims(
                claims.stream().filter(claim -> claim.policy == policy).toList(), PaidClaims.Kind.OF_REQUEST);
    }

    /** Returns the tier in which a key has been decided, if it has. */
    @Nullable
    Tier tierOf(Policy policy, String key) {
        return claims.stream()
                .filter(claim -> claim.policy == policy && claim.key.equals(key))
                .map(claim -> claim.tier)
                .findFirst()
                .orElse(null);
    }

    private synchronized void addHolds(List<Claim> granted) {
        holds.addAll(granted);
    }

    private synchronized List<Claim> removeHolds(Predicate<Claim> which) {
        if (holds.isEmpty()) {
            return List.of();
        }
        List<Claim> removed = holds.stream().filter(which).toList();
        holds.removeAll(Set.copyOf(removed));
        return removed;
    }

    /** Returns whether any permit depends on the outcome. */
    public synchronized boolean hasHolds() {
        return !holds.isEmpty();
    }

    /** Returns whether a policy has already had its say. */
    public boolean hasDecided(Policy policy) {
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).policy == policy) {
                return true;
            }
        }
        return false;
    }

    /** Returns the claims, in the order made. */
    public List<Claim> claims() {
        return claims;
    }
}
