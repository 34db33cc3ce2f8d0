package dev.ratelimit.spring.engine;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Stage.Wait;
import dev.ratelimit.spring.store.Result;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Decides a stage with no thread to wait on. After any wait it goes on in an executor, where listeners may block. */
final class AsyncDecision {
    /** Completes with the claim that refuses, if any does. */
    final CompletableFuture<@Nullable Claim> result = new CompletableFuture<>();

    private final Stage stage;
    private final Executor executor;
    private final CompletableFuture<?> abandoned;

    /**
     * Creates a decision.
     *
     * @param abandoned once this is done, the caller no longer waits, and the decision is a refusal
     */
    AsyncDecision(Stage stage, Executor executor, CompletableFuture<?> abandoned) {
        this.stage = stage;
        this.executor = executor;
        this.abandoned = abandoned;
    }

    /** Starts deciding. If the thread may block, it waits for the store's first answer, so that most calls stay on it. */
    void start(boolean mayBlock) {
        guarded(() -> {
            Wait wait = stage.start();
            if (wait != null) {
                after(wait, this::ask);
            } else if (mayBlock) {
                accept(stage.nextCall().await());
            } else {
                ask();
            }
        });
    }

    private void ask() {
        CompletableFuture<List<Result>> results = stage.nextCall().execute();
        if (results.isDone()) {
            accept(results.join());
        } else {
            then(results, () -> accept(results.join()));
        }
    }

    private void accept(List<Result> results) {
        Wait wait = stage.accept(results);
        if (wait != null) {
            after(wait, this::ask);
        } else {
            awaitTurns(stage.turns().iterator());
        }
    }

    private void awaitTurns(Iterator<Wait> turns) {
        if (!turns.hasNext()) {
            finish();
            return;
        }
        Wait turn = turns.next();
        after(turn, () -> {
            stage.reached(turn);
            awaitTurns(turns);
        });
    }

    private void after(Wait wait, Runnable next) {
        after(
                wait,
                wait.turn() != null
                        ? 0
                        : wait.until() - wait.claim().policy.clock.epochNanos(),
                next);
    }

    private void after(Wait wait, long left, Runnable next) {
        TimeSource clock = wait.claim().policy.clock;
        long slice = clock == TimeSource.system() ? left : Math.min(left, Stage.SLICE);
        CompletableFuture<?> due =
                wait.turn() != null ? wait.turn() : Timers.completeAfter(slice, new CompletableFuture<>());
        then(CompletableFuture.anyOf(due, abandoned, Objects.requireNonNullElse(stage.shutdown(), due)), () -> {
            // This removes its timer.
            due.cancel(false);
            if (abandoned.isDone() || stage.isShuttingDown()) {
                stage.giveUp(wait);
                finish();
            } else if (left > slice && wait.until() > clock.epochNanos()) {
                after(wait, left - slice, next);
            } else {
                next.run();
            }
        });
    }

    private void then(CompletableFuture<?> event, Runnable step) {
        var unused = event.handleAsync(
                        (value, failure) -> {
                            guarded(step);
                            return true;
                        },
                        executor)
                .exceptionally(this::fail);
    }

    private void guarded(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            fail(e);
        }
    }

    private boolean fail(Throwable failure) {
        stage.leave();
        return result.completeExceptionally(failure);
    }

    private void finish() {
        Claim refusing = stage.count();
        stage.leave();
        result.complete(refusing);
    }
}
