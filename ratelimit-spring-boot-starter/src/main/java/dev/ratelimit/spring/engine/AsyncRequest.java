package dev.ratelimit.spring.engine;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A request of a server that has no thread for each. Whatever may take time is a future. */
public interface AsyncRequest extends Caller, Request {

    /** Returns what completes when a policy's claim with this key can be made without waiting. */
    CompletableFuture<?> prepare(Policy policy, Key key);

    /** See {@link Admission#prepayRequest}. */
    CompletableFuture<@Nullable Claim> prepay(Object call, List<Claim> claims);

    /** Returns where the aspect keeps what it has decided ahead of a call. */
    Map<Object, Object> notes();
}
