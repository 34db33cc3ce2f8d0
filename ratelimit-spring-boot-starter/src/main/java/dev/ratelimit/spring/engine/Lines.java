package dev.ratelimit.spring.engine;

import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * One policy's callers on this instance that wait for one kind of thing, by key and in order of arrival. A slot
 * that is freed here calls the next of them. The first also asks again and again, as other instances call nobody.
 */
final class Lines {
    private final Map<String, Set<Waiter>> byKey = new ConcurrentHashMap<>();

    private final long pause;

    /** Creates lines whose first waiters ask after each such pause. */
    Lines(Duration pause) {
        this.pause = pause.toNanos();
    }

    boolean hasWaiters(String key) {
        return byKey.containsKey(key);
    }

    Waiter join(String key) {
        Waiter waiter = new Waiter(key);
        change(key, line -> line.add(waiter));
        return waiter;
    }

    void callNext(String key) {
        if (hasWaiters(key)) {
            change(
                    key,
                    line -> line.stream()
                            .filter(waiter -> !waiter.isCalled)
                            .findFirst()
                            .ifPresent(Waiter::call));
        }
    }

    private void change(String key, Consumer<Set<Waiter>> change) {
        byKey.compute(key, (same, present) -> {
            Set<Waiter> line = present != null ? present : new LinkedHashSet<>();
            change.accept(line);
            line.stream().findFirst().ifPresent(Waiter::lead);
            return line.isEmpty() ? null : line;
        });
    }

    /** A place in a line. */
    final class Waiter {
        private final String key;
        private volatile boolean isCalled;
        private boolean isFirst;
        private boolean hasAnsweredCall;
        private CompletableFuture<Boolean> turn = CompletableFuture.completedFuture(false);

        private Waiter(String key) {
            this.key = key;
        }

        boolean standsIn(Lines lines, String lineKey) {
            return lines == Lines.this && key.equals(lineKey);
        }

        private synchronized void lead() {
            if (!isFirst) {
                isFirst = true;
                var unused = Timers.completeAfter(pause, turn);
            }
        }

        private synchronized void call() {
            isCalled = true;
            hasAnsweredCall |= turn.complete(true);
        }

        /**
         * Returns what completes when it is called, when it has been first for a pause, or after the longest wait. That
         * happens under the line's lock, so whatever follows has to run on another thread.
         */
        synchronized CompletableFuture<?> nextTurn(long longest) {
            // A call that came while it was asking is still to be answered.
            isCalled &= !hasAnsweredCall;
            hasAnsweredCall = isCalled;
            turn = new CompletableFuture<>();
            return Timers.completeAfter(isCalled ? 0 : isFirst ? Math.min(pause, longest) : longest, turn);
        }

        /** Leaves, and calls a waiter for each slot that it saw free, so that they need not ask one after another. */
        void leave(long free) {
            // This removes its timer.
            call();
            change(key, line -> {
                line.remove(this);
                line.stream().limit(free).forEach(Waiter::call);
            });
        }
    }
}
