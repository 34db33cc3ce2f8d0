package dev.ratelimit.spring.store.shared;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One command, as the callers see it who wait for a time, and as it ends. */
final class RoundTrip<T> {

    /** Completes as the reply does, or fails at the timeout. */
    final CompletableFuture<T> inTime;

    /** Completes when the store answers or the connection ends, however late. */
    final CompletableFuture<T> reply = new CompletableFuture<>();

    /** The {@link Watchdog}'s ticks since the store last answered. */
    final AtomicInteger ticks = new AtomicInteger();

    private final CompletableFuture<T> outcome = new CompletableFuture<>();

    /** Creates a round trip whose listener hears of its failure, or null, before anybody who waits for it does. */
    RoundTrip(Consumer<@Nullable Throwable> listener) {
        this.inTime = outcome.whenComplete((result, error) -> listener.accept(error));
    }

    /** Starts a command, which gets the {@code again} of {@link Backend#send}. */
    void start(Function<BooleanSupplier, CompletableFuture<T>> command, Watchdog watchdog) {
        CompletableFuture<T> sent = CompletableFuture.<BooleanSupplier>completedFuture(this::restart)
                .thenCompose(command);
        watchdog.watch(this);
        var unused = sent.whenComplete((result, error) -> {
            watchdog.forget(this);
            end(result, error);
        });
    }

    private boolean restart() {
        ticks.set(0);
        return !outcome.isDone();
    }

    private void end(T result, @Nullable Throwable error) {
        // In this order, whoever learns of a failure can tell at once whether the command has run.
        for (CompletableFuture<T> future : List.of(reply, outcome)) {
            var unused = error == null ? future.complete(result) : future.completeExceptionally(error);
        }
    }

    void fail(TimeoutException timeout) {
        outcome.completeExceptionally(timeout);
    }
}
