package dev.ratelimit.benchmark;

import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * One thing to measure with JMH.
 *
 * @param parameters values of the benchmark's {@code @Param} fields, where they differ from the default
 */
record Case(Class<?> benchmark, int threads, Map<String, String> parameters) {

    static Case of(Class<?> benchmark) {
        return new Case(benchmark, 1, Map.of("limiter", "ratelimit"));
    }

    Case with(String name, Object value) {
        Map<String, String> changed = new TreeMap<>(parameters);
        changed.put(name, value.toString());
        return new Case(benchmark, threads, changed);
    }

    Case on(int threadCount) {
        return new Case(benchmark, threadCount, parameters);
    }

    Case by(String limiter) {
        return with("limiter", limiter);
    }

    Case refused() {
        Case refused = with("admitted", false);
        return benchmark == FilterBenchmark.class ? refused : refused.with("limit", "1/day");
    }

    /** Returns the store whose server this needs, or null. */
    @Nullable
    String store() {
        return parameters.get("store");
    }

    boolean isAway() {
        return parameters.containsKey("away");
    }

    String limiter() {
        return parameters.get("limiter");
    }
}
