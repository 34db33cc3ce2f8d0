package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.PaidClaims.Kind;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/** Reserves for code without holding its thread. */
final class AsyncReservation {
    private AsyncReservation() {}

    /** Whoever completes the result first, as a cancellation or a timeout does, has given the claim up. */
    static CompletableFuture<Reservation> of(Admission admission, Claim claim, Executor afterWait) {
        CompletableFuture<Reservation> result = new CompletableFuture<>();
        CompletableFuture<?> caughtUp = claim.policy.missedChanges().read(false);
        // An instance that has been idle first reads the live changes, so the claim is made anew under those.
        var unused = caughtUp.thenComposeAsync(
                        done -> decide(admission, claim.copy(), afterWait, result),
                        caughtUp.isDone() ? Runnable::run : afterWait)
                .whenComplete((decided, failure) -> {
                    if (failure != null) {
                        result.completeExceptionally(failure);
                    }
                });
        return result;
    }

    private static CompletableFuture<?> decide(
            Admission admission, Claim claim, Executor afterWait, CompletableFuture<Reservation> result) {
        List<Claim> claims = List.of(claim);
        return admission.admitAsync(claims, false, afterWait, result).thenAccept(refusing -> {
            if (refusing != null) {
                result.completeExceptionally(refusing.toException());
                return;
            }
            Reservation reservation = new PaidClaims(claims, Kind.NON_BLOCKING);
            if (!result.complete(reservation)) {
                try (reservation) {
                    reservation.settle(0);
                }
            }
        });
    }
}
