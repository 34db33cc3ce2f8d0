package dev.ratelimit.spring.store.shared;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.spring.support.EventLoops;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One command and its timeout, which measures the store and not this instance. The timeout passes in steps, so a pause
 * of the instance uses up one step however long it is, and the reply that is waiting in the socket is read in the next.
 */
final class RoundTrip<T> {

    private static final int STEPS = 5;

    /** A step that ends later than this was held up by a pause, and cannot be the last. */
    private static final long PUNCTUAL_NANOS = MILLISECONDS.toNanos(20);

    /** Completes as the reply does, or fails at the timeout. */
    final CompletableFuture<T> inTime;

    /** Completes when the store answers or the connection ends, however late. */
    final CompletableFuture<T> reply = new CompletableFuture<>();

    private final CompletableFuture<T> outcome = new CompletableFuture<>();
    private final ScheduledExecutorService timers;
    private final Duration timeout;
    private final AtomicInteger steps = new AtomicInteger();
    private volatile @Nullable Future<?> timer;

    /** Creates a round trip whose listener hears of its failure, or null, before anybody who waits for it does. */
    RoundTrip(ScheduledExecutorService timers, Duration timeout, Consumer<@Nullable Throwable> listener) {
        this.inTime = outcome.whenComplete((result, error) -> listener.accept(error));
        this.timers = timers;
        this.timeout = timeout;
    }

    /** Starts a command, which gets the {@code again} of {@link Backend#send}. */
    void start(Function<BooleanSupplier, CompletableFuture<T>> command) {
        var unused = CompletableFuture.<BooleanSupplier>completedFuture(this::restart)
                .thenCompose(command)
                .whenComplete(this::end);
        nextStep();
    }

    private boolean restart() {
        steps.set(0);
        return !outcome.isDone();
    }

    private void end(T result, @Nullable Throwable error) {
        Future<?> running = timer;
        if (running != null) {
            EventLoops.runOffLoop(() -> running.cancel(false));
        }
        // In this order, whoever learns of a failure can tell at once whether the command has run.
        for (CompletableFuture<T> future : List.of(reply, outcome)) {
            var unused = error == null ? future.complete(result) : future.completeExceptionally(error);
        }
    }

    private void nextStep() {
        if (!outcome.isDone()) {
            long length = timeout.toNanos() / STEPS;
            long due = System.nanoTime() + length;
            timer = timers.schedule(() -> endStep(due), length, NANOSECONDS);
        }
    }

    private void endStep(long due) {
        boolean punctual = System.nanoTime() - due < PUNCTUAL_NANOS;
        if (steps.incrementAndGet() >= (punctual ? STEPS : 2 * STEPS)) {
            outcome.completeExceptionally(new TimeoutException("No answer in " + timeout.toMillis() + " ms"));
        }
        nextStep();
    }
}
