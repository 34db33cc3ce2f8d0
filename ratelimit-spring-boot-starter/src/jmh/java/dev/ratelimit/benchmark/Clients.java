package dev.ratelimit.benchmark;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Clients that each call again as soon as they have an answer. A refusal or an error of any of them fails the run. */
final class Clients implements AutoCloseable {

    private final KeyStream stream;
    private final LongAdder admitted = new LongAdder();
    private final List<CompletableFuture<?>> loops = new ArrayList<>();
    private volatile boolean isRunning = true;

    Clients(KeyStream stream) {
        this.stream = stream;
    }

    void startBlocking(int count, ThreadFactory threads, StoreClient client) {
        start(
                count,
                keys -> CompletableFuture.runAsync(
                        () -> {
                            while (isRunning) {
                                count(client.blocking().test(keys.next()));
                            }
                        },
                        loop -> threads.newThread(loop).start()));
    }

    /** Each call begins on a thread that must not block, as a request of a reactive server does. */
    void startReactive(int count, StoreClient client) {
        start(
                count,
                keys -> Mono.defer(() -> client.reactive().apply(keys.next()))
                        .subscribeOn(Schedulers.parallel())
                        .doOnNext(this::count)
                        .repeat(() -> isRunning)
                        .then()
                        .toFuture());
    }

    private void start(int count, Function<KeyStream.Cursor, CompletableFuture<?>> loop) {
        for (int i = 0; i < count; i++) {
            KeyStream.Cursor keys = new KeyStream.Cursor();
            keys.start(stream);
            loops.add(loop.apply(keys).whenComplete((done, failure) -> isRunning = false));
        }
    }

    private void count(boolean outcome) {
        if (!outcome) {
            throw new IllegalStateException("A call was refused");
        }
        admitted.increment();
    }

    long admitted() {
        if (!isRunning) {
            close();
        }
        return admitted.sum();
    }

    @Override
    public void close() {
        isRunning = false;
        loops.forEach(CompletableFuture::join);
    }
}
