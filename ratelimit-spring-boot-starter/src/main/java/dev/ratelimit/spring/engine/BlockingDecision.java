package dev.ratelimit.spring.engine;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Stage.Wait;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** Decides a stage on the caller's thread. */
final class BlockingDecision {
    private BlockingDecision() {}

    /** Returns the claim that refuses, if any does. An interrupt ends the wait with a refusal, and the thread keeps it. */
    static @Nullable Claim decide(Stage stage) {
        try {
            Wait wait = stage.start();
            do {
                if (wait != null && !await(stage, wait)) {
                    stage.giveUp(wait);
                    return stage.count();
                }
                wait = stage.accept(stage.nextCall().await());
            } while (wait != null);
            for (Wait turn : stage.turns()) {
                if (!await(stage, turn)) {
                    stage.giveUp(turn);
                    break;
                }
                stage.reached(turn);
            }
            return stage.count();
        } finally {
            stage.leave();
        }
    }

    /** Returns false if the wait was cut short. */
    private static boolean await(Stage stage, Wait wait) {
        TimeSource clock = wait.claim().policy.clock;
        CompletableFuture<?> shutdown = stage.shutdown();
        try {
            if (wait.turn() != null) {
                (shutdown == null ? wait.turn() : CompletableFuture.anyOf(wait.turn(), shutdown)).get();
            } else if (shutdown == null) {
                clock.sleepUntil(wait.until());
            } else {
                // A test's clock may stand still, so each slice counts whatever the clock says.
                for (long left = wait.until() - clock.epochNanos(); left > 0 && !shutdown.isDone(); ) {
                    clock.sleepUntil(Math.min(wait.until(), clock.epochNanos() + Math.min(left, Stage.SLICE)));
                    left = Math.min(left - Stage.SLICE, wait.until() - clock.epochNanos());
                }
            }
            return !stage.isShuttingDown();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        } catch (ExecutionException e) {
            throw new IllegalStateException("Neither a turn nor a shutdown ever fails", e);
        }
    }
}
