package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Result;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The store has not answered a call in time, so the policies' outage rules have to. */
final class NoAnswerException extends RuntimeException {

    private static final long serialVersionUID = 1;

    /** What became of the call in the end: its results, a {@link NotRunException}, or another if the reply was lost. */
    final transient CompletableFuture<List<Result>> fate;

    NoAnswerException(CompletableFuture<List<Result>> fate) {
        super(null, null, false, false);
        this.fate = fate;
    }

    static NoAnswerException notSent() {
        return new NoAnswerException(CompletableFuture.failedFuture(NotRunException.outage()));
    }
}
