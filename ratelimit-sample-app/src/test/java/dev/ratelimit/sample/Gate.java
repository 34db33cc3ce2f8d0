package dev.ratelimit.sample;

import java.util.concurrent.CompletableFuture;

/** Holds up the threads that pass, for as long as a test keeps it shut. */
final class Gate {

    private volatile CompletableFuture<?> opened = CompletableFuture.completedFuture(null);

    void shut() {
        opened = new CompletableFuture<>();
    }

    void open() {
        opened.complete(null);
    }

    void pass() {
        opened.join();
    }
}
