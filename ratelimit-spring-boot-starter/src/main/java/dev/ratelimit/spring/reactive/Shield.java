package dev.ratelimit.spring.reactive;

import dev.ratelimit.TimeSource;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * Lets a request run on after its client has hung up, while permits depend on its status. If it were cancelled, a client
 * that hangs up whenever a success would already have been answered could guess for free.
 */
final class Shield {

    /** Longer than the pause that a login may add to a failure. */
    private static final Duration LONGEST = Duration.ofSeconds(30);

    /** A test's clock can jump, so it is read this often. */
    private static final Duration SLICE = Duration.ofMillis(250);

    private Shield() {}

    static Mono<Void> around(Mono<Void> handling, Exchange exchange, TimeSource clock) {
        return Mono.create(server -> {
            Disposable.Swap running = Disposables.swap();
            AtomicBoolean hungUp = new AtomicBoolean();
            server.onCancel(() -> {
                hungUp.set(true);
                cancelAfter(exchange.hangUp(), running, clock);
            });
            running.update(handling.subscribe(
                    null,
                    failure -> {
                        if (!hungUp.get()) {
                            server.error(failure);
                        }
                    },
                    server::success,
                    Context.of(server.contextView())));
        });
    }

    private static void cancelAfter(CompletableFuture<?> over, Disposable running, TimeSource clock) {
        var unused = over.thenRun(running::dispose);
        if (!over.isDone()) {
            long deadline = clock.epochNanos() + LONGEST.toNanos();
            Mono.delay(SLICE)
                    .repeat(() -> !over.isDone() && clock.epochNanos() < deadline)
                    .doOnTerminate(running::dispose)
                    .subscribe();
        }
    }
}
