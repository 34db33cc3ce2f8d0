package dev.ratelimit.spring.engine;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A request of a server that has no thread for each. Whatever may take time is a future. */
public interface AsyncRequest extends Caller, Request {

    /** Returns what completes when a policy's claim with this key can be made without waiting. */
    CompletableFuture<?> prepare(Policy policy, Key key);

    /** See {@link Admission#prepayRequest}. */
    CompletableFuture<@Nullable Claim> prepay(Object call, List<Claim> claims);

    /** Keeps a refusal until its call starts. */
    void keep(Refused refused);

    /** Returns the refusal that has been kept for a call, if any, and forgets it. */
    @Nullable
    Refused takeRefused(Object call);

    /** A refusal that was decided ahead of a call, for the call to answer with its fallback. */
    record Refused(Object call, List<Claim> claims, Claim refusing) {}
}
