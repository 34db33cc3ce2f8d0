package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Result;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The decision path. A stage is the claims that are decided together: all are granted in one call to their stores, or
 * none is. It only says what to ask and what to wait for. {@link BlockingDecision} and {@link AsyncDecision} do both.
 */
final class Stage {
    /** The longest that a waiter sleeps at once, where it has to notice a shutdown or a jump of a test's clock. */
    static final long SLICE = TimeUnit.MILLISECONDS.toNanos(50);

    /** How long a caller waits for held permits, unless its policy allows longer. */
    private static final long BUSY_WAIT = TimeUnit.SECONDS.toNanos(2);

    /** A client can have its response, and ask again, a moment before its slot is free. */
    private static final long SLOT_WAIT = TimeUnit.MILLISECONDS.toNanos(50);

    /** A hold can end on any instance, so a waiter has to ask again. */
    private static final long BUSY_PAUSE = TimeUnit.MILLISECONDS.toNanos(10);

    private final List<Claim> claims;
    private final WaitingRoom room;
    private final Waiting waiting;
    private WaitingRoom.@Nullable Place place;
    private Lines.@Nullable Waiter waiter;
    private @Nullable Claim refusing;

    /** The claim that it has last paused for, and when in real time. */
    private @Nullable Claim pausedFor;

    private long reallyPausedAt;
    private long firstPausedAt;
    private long waited;

    /**
     * Something to wait for.
     *
     * @param until a moment on the claim's clock, unless there is a turn
     * @param turn completes when it is time to ask again from a line
     */
    record Wait(Claim claim, long until, @Nullable CompletableFuture<?> turn) {}

    Stage(List<Claim> claims, WaitingRoom room, Waiting waiting) {
        this.claims = claims;
        this.room = room;
        this.waiting = waiting;
    }

    /** Returns the line to wait in before the first call, if others are already there. */
    @Nullable
    Wait start() {
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            // Get a place to wait in before reserving, because a queued reservation cannot always be cancelled.
            if (claim.maxWait() > 0 && !hasPlace(claim)) {
                return null;
            }
            Lines ahead = claim.lineAhead();
            if (ahead != null) {
                return pause(claim, ahead, claim.maxWait());
            }
        }
        return null;
    }

    private boolean hasPlace(Claim claim) {
        if (place == null) {
            place = room.enter(claim, waiting);
        }
        return place != null;
    }

    /** Returns what to ask the stores now. */
    Call nextCall() {
        if (pausedFor != null) {
            // A test's clock may stand still.
            long passed = waiter != null ? System.nanoTime() - reallyPausedAt : BUSY_PAUSE;
            waited = Math.max(waited + passed, claims.get(0).policy.clock.epochNanos() - firstPausedAt);
        }
        List<Acquire> requests = new ArrayList<>(claims.size());
        for (int i = 0; i < claims.size(); i++) {
            claims.get(i).ask(requests, place != null, waited);
        }
        return new Call(List.of(), requests);
    }

    /** Takes the results, and returns what to wait for before asking again, if that may help. */
    @Nullable
    Wait accept(List<Result> results) {
        refusing = null;
        for (int i = 0, next = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            next = claim.accept(results, next);
            if (!claim.isAllowed() && !claim.isEnforced() && (claim.isGranted() || claim.holdsSlot())) {
                // Shadow mode decides a slot and rates apart. In enforce mode, neither is taken.
                undo(List.of(claim));
            }
            if (claim.refuses() && (refusing == null || waitOf(claim) > waitOf(refusing))) {
                refusing = claim;
            }
        }
        if (refusing != null && waited < retryBudget(refusing) && hasPlace(refusing)) {
            return pause(refusing, refusing.lineToJoin(), retryBudget(refusing));
        }
        if (refusing == null && waiter != null && pausedFor != null) {
            pausedFor.policy.recordWait(waited);
        }
        leaveLine();
        return null;
    }

    private static long waitOf(Claim claim) {
        return claim.decision().waitNanos();
    }

    /** Returns for how long in all it is worth asking again, which is only while no limit itself refuses. */
    private long retryBudget(Claim claim) {
        if (claim.isFromCode && claim.isBanned()) {
            return waitOf(claim) <= claim.maxWait() - waited ? claim.maxWait() : 0;
        }
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).refuses() && !claims.get(i).isBusy()) {
                return 0;
            }
        }
        if (claim.lacksSlot()) {
            boolean isRequest = waiting == Waiting.ON_CONNECTION
                    || (waiting == Waiting.ON_THREAD && !claim.isFromCode && WaitingRoom.isServerThread());
            return Math.max(claim.maxWait(), isRequest ? SLOT_WAIT : 0);
        }
        return Math.max(claim.maxWait(), claim.countOnly() == null ? 0 : BUSY_WAIT);
    }

    private Wait pause(Claim claim, @Nullable Lines lines, long retryBudget) {
        if (waiter != null && (lines == null || !waiter.standsIn(lines, claim.key))) {
            // It now waits for something else, and must not keep others from what it waited for before.
            leaveLine();
        }
        firstPausedAt = pausedFor == null ? claims.get(0).policy.clock.epochNanos() : firstPausedAt;
        reallyPausedAt = System.nanoTime();
        pausedFor = claim;
        if (lines == null) {
            return new Wait(claim, claim.policy.clock.epochNanos() + BUSY_PAUSE, null);
        }
        waiter = waiter != null ? waiter : lines.join(claim.key);
        return new Wait(claim, 0, waiter.nextTurn(retryBudget - waited));
    }

    private void leaveLine() {
        if (waiter != null && pausedFor != null) {
            waiter.leave(pausedFor.freeSlots());
            waiter = null;
        }
    }

    /** Returns the turns in queues that an admitted stage still has to wait for, side by side. */
    List<Wait> turns() {
        if (refusing != null || place == null) {
            return List.of();
        }
        return claims.stream()
                .filter(claim -> claim.isEnforced() && waitOf(claim) > 0)
                .map(claim -> new Wait(claim, claim.policy.clock.epochNanos() + waitOf(claim), null))
                .toList();
    }

    /** Learns that a turn has come. */
    void reached(Wait turn) {
        turn.claim.policy.recordWait(waitOf(turn.claim));
    }

    /** Returns what completes when a request's waiting is to end because the application is shutting down. */
    @Nullable
    CompletableFuture<?> shutdown() {
        return place == null ? null : place.shutdown();
    }

    boolean isShuttingDown() {
        CompletableFuture<?> shutdown = shutdown();
        return shutdown != null && shutdown.isDone();
    }

    /** Gives back whatever it has been granted, and makes it a refusal by the claim that it waited for. */
    void giveUp(Wait abandoned) {
        undo(claims);
        refusing = abandoned.claim;
        refusing.giveUp(isShuttingDown());
    }

    private static void undo(List<Claim> granted) {
        Settlement settlement = new Settlement();
        for (Claim claim : granted) {
            claim.refund(settlement);
            claim.freeSlot(settlement);
        }
        settlement.await();
    }

    /** Counts the decision, and returns the refusing claim with the longest wait. Those that it overrules count nothing. */
    @Nullable
    Claim count() {
        for (int i = 0; i < claims.size(); i++) {
            if (refusing == null || !claims.get(i).isAllowed()) {
                claims.get(i).count();
            }
        }
        return refusing;
    }

    /** Leaves its line and its place. Call it however the decision has ended. */
    void leave() {
        leaveLine();
        if (place != null) {
            place.leave();
            place = null;
        }
    }
}
