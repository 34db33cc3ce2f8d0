package dev.ratelimit.spring.http;

import io.micrometer.common.KeyValue;
import io.micrometer.observation.Observation;

/** What a refused request's server observation is told. */
public final class RefusalObservations {

    /** The {@code uri} of a request that matched no pattern, in the style of Spring's own {@code NOT_FOUND}. */
    public static final String NO_PATTERN = "RATE_LIMITED";

    private RefusalObservations() {}

    /** The policy is kept out of the meter's tags, as Prometheus requires the same ones of all requests. */
    public static void notePolicy(Observation.Context observation, String policy) {
        observation.addHighCardinalityKeyValue(KeyValue.of("ratelimit.policy", policy));
    }
}
