package dev.ratelimit.spring.engine;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Result;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The decision path. A stage is the claims that are decided together: all are granted in one call to their stores, or
 * none is. Reserving never sleeps; this then does the waiting that the results call for.
 */
final class Stage {

    /** How long a caller waits for held permits, unless its policy allows longer. */
    private static final long BUSY_WAIT = TimeUnit.SECONDS.toNanos(2);

    /** A hold can end on any instance, so a waiter asks again instead of being woken. */
    private static final long BUSY_PAUSE = TimeUnit.MILLISECONDS.toNanos(10);

    private final List<Claim> claims;
    private final WaitingRoom room;
    private WaitingRoom.@Nullable Place place;

    Stage(List<Claim> claims, WaitingRoom room) {
        this.claims = claims;
        this.room = room;
    }

    /** Decides without waiting, and counts. Returns the claim that refuses, if any does. */
    static @Nullable Claim decideNow(List<Claim> claims) {
        return count(claims, reserve(claims, false, 0));
    }

    /** Decides, waits its turn, and counts. Returns the claim that refuses, if any does. */
    @Nullable
    Claim decide() {
        try {
            // Get a place to wait in before reserving, because a queued reservation cannot always be cancelled.
            for (int i = 0; i < claims.size(); i++) {
                if (claims.get(i).maxWait() > 0) {
                    place = room.enter(claims.get(i));
                    break;
                }
            }
            Claim refusing = reserve(claims, place != null, 0);
            refusing = refusing == null ? null : awaitHolds(refusing);
            return count(claims, refusing == null && place != null ? awaitTurns() : refusing);
        } finally {
            if (place != null) {
                place.leave();
            }
        }
    }

    /** Asks the stores. Returns the refusing claim with the longest wait. */
    private static @Nullable Claim reserve(List<Claim> claims, boolean mayQueue, long waited) {
        List<Acquire> requests = new ArrayList<>(claims.size());
        for (int i = 0; i < claims.size(); i++) {
            if (!claims.get(i).isUnlimited()) {
                requests.add(claims.get(i).request(mayQueue, waited));
            }
        }
        List<Result> results = new Call(List.of(), requests).await();
        Claim refusing = null;
        for (int i = 0, next = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            if (!claim.isUnlimited()) {
                claim.accept(results.get(next++));
            }
            if (claim.refuses() && (refusing == null || waitOf(claim) > waitOf(refusing))) {
                refusing = claim;
            }
        }
        return refusing;
    }

    private static long waitOf(Claim claim) {
        return claim.decision().waitNanos();
    }

    /** Asks again for as long as only undecided requests are in the way, and there is a place to wait in. */
    private @Nullable Claim awaitHolds(Claim first) {
        TimeSource clock = first.policy.clock;
        long start = clock.epochNanos();
        long now = start;
        Claim refusing = first;
        long waited = 0;
        while (refusing != null
                && waited < Math.max(refusing.countOnly() == null ? 0 : BUSY_WAIT, refusing.maxWait())
                && claims.stream().allMatch(claim -> !claim.refuses() || claim.isBusy())) {
            place = place != null ? place : room.enter(refusing);
            if (place == null || !sleepUntil(clock, now + BUSY_PAUSE)) {
                break;
            }
            now = clock.epochNanos();
            // A test's clock may stand still.
            waited = Math.max(waited + BUSY_PAUSE, now - start);
            refusing = reserve(claims, true, waited);
        }
        return refusing;
    }

    /** Waits in all queues side by side. If interrupted, it refunds the stage and returns the claim it waited for. */
    private @Nullable Claim awaitTurns() {
        long[] turns = claims.stream()
                .mapToLong(claim -> claim.policy.clock.epochNanos() + waitOf(claim))
                .toArray();
        for (int i = 0; i < turns.length; i++) {
            Claim claim = claims.get(i);
            if (claim.isEnforced() && waitOf(claim) > 0) {
                if (!sleepUntil(claim.policy.clock, turns[i])) {
                    refund(claims);
                    claim.giveUp();
                    return claim;
                }
                claim.policy.recordWait(waitOf(claim));
            }
        }
        return null;
    }

    /** Returns false if the thread was interrupted, which it stays. */
    private static boolean sleepUntil(TimeSource clock, long moment) {
        try {
            clock.sleepUntil(moment);
            return true;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** When a stage is refused, the policies that would have admitted it count nothing. */
    private static @Nullable Claim count(List<Claim> claims, @Nullable Claim refusing) {
        for (int i = 0; i < claims.size(); i++) {
            if (refusing == null || !claims.get(i).isAllowed()) {
                claims.get(i).count();
            }
        }
        return refusing;
    }

    /** Refunds the claims that were granted, in one call, and waits to learn what their keys have left. */
    static void refund(List<Claim> claims) {
        List<Claim> granted = claims.stream().filter(Claim::isGranted).toList();
        List<Result> afterwards = Call.settling(
                        granted.stream().map(claim -> claim.settlement(false)).toList())
                .await();
        for (int i = 0; i < granted.size(); i++) {
            granted.get(i).refunded(afterwards.get(i));
        }
    }
}
