package dev.ratelimit.spring.engine;

import dev.ratelimit.Limit;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.support.EventLoops;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Settlements that go to their stores in one call, each with what to do once it is known what its key has left. */
final class Settlement {
    private final List<Change.Settle> changes = new ArrayList<>(2);
    private final List<Consumer<Result>> listeners = new ArrayList<>(2);

    /** Throws unless a number can be charged or granted. */
    static long requireAmount(long permits) {
        if (permits < 0 || permits > Limit.MAX_PERMITS) {
            throw new IllegalArgumentException("Permits must be from 0 to 10^12, but were " + permits);
        }
        return permits;
    }

    Settlement add(Change.Settle change, Consumer<Result> afterwards) {
        changes.add(change);
        listeners.add(afterwards);
        return this;
    }

    /** Waits for the answer, except on an event loop. */
    void await() {
        if (EventLoops.isCurrent()) {
            send();
        } else {
            tell(Call.settling(changes).await());
        }
    }

    /** Returns at once. This instance's later calls still reach the store after it. */
    void send() {
        var unused = submit();
    }

    /** As {@link #send}, and returns what completes when the store has answered. */
    CompletableFuture<?> submit() {
        CompletableFuture<List<Result>> answer = Call.settling(changes).execute();
        if (answer.isDone()) {
            tell(answer.join());
            return answer;
        }
        return answer.thenAccept(results -> {
            if (results.stream().anyMatch(result -> result.notes().crossed())) {
                // The application's listener may block, which the store's own thread must not.
                var unused = CompletableFuture.runAsync(() -> tell(results));
            } else {
                tell(results);
            }
        });
    }

    private void tell(List<Result> results) {
        for (int i = 0; i < results.size(); i++) {
            listeners.get(i).accept(results.get(i));
        }
    }
}
