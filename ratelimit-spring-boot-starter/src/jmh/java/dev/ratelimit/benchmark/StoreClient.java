package dev.ratelimit.benchmark;

import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** The ways to ask one library whether a key's call may pass. */
record StoreClient(
        Predicate<String> blocking, @Nullable Function<String, Mono<Boolean>> reactive, AutoCloseable connection) {}
