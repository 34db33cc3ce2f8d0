package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.support.EventLoops;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The live changes that an idle instance may have missed. A policy has them read before its next decision. */
public final class MissedChanges {
    private static final CompletableFuture<?> UP_TO_DATE = CompletableFuture.completedFuture(true);

    private volatile @Nullable Reader pending;

    /** Reads the live changes, and so may change the policy's limits and mode. */
    public interface Reader {

        /** Returns what completes when they are in force. Unless it may wait, it has to return at once. */
        CompletableFuture<?> read(boolean mayWait);
    }

    MissedChanges() {}

    /** Has a reader run before the policy's next decision. */
    public void beforeNextUse(Reader reader) {
        pending = reader;
    }

    /** Returns what completes when the limits and the mode are up to date. Only an event loop gets it unfinished. */
    public CompletableFuture<?> read() {
        return read(!EventLoops.isCurrent());
    }

    CompletableFuture<?> read(boolean mayWait) {
        Reader reader = pending;
        if (reader == null) {
            return UP_TO_DATE;
        }
        CompletableFuture<?> read = reader.read(mayWait);
        if (read.isDone()) {
            pending = null;
        }
        return read;
    }

    void readIfAny() {
        if (pending != null) {
            var unused = read();
        }
    }
}
