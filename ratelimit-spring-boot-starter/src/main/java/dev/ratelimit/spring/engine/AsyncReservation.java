package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.PaidClaims.Kind;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** Reserves for code without holding its thread. */
public final class AsyncReservation {
    /** What follows a wait is the application's code, which may block and may need the application's class loader. */
    public static final Executor AFTER_WAIT = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task, "ratelimit-call");
        thread.setDaemon(true);
        thread.setContextClassLoader(AsyncReservation.class.getClassLoader());
        return thread;
    });

    private AsyncReservation() {}

    /** Whoever completes the result first, as a cancellation or a timeout does, has given the claim up. */
    static CompletableFuture<Reservation> of(Admission admission, Claim claim) {
        CompletableFuture<Reservation> result = new CompletableFuture<>();
        CompletableFuture<?> caughtUp = claim.policy.catchUp(false);
        // An instance that has been idle first reads the live changes, so the claim is made anew under those.
        var unused = caughtUp.thenComposeAsync(
                        done -> decide(admission, claim.copy(), result), caughtUp.isDone() ? Runnable::run : AFTER_WAIT)
                .whenComplete((decided, failure) -> {
                    if (failure != null) {
                        result.completeExceptionally(failure);
                    }
                });
        return result;
    }

    private static CompletableFuture<?> decide(
            Admission admission, Claim claim, CompletableFuture<Reservation> result) {
        List<Claim> claims = List.of(claim);
        return admission.admitAsync(claims, false, AFTER_WAIT, result).thenAccept(refusing -> {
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
