package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.RefusalObservations;
import jakarta.servlet.http.HttpServletRequest;
import org.springframework.web.filter.ServerHttpObservationFilter;

/** Tells a refused request's server observation what happened to it. */
final class ServerObservations {

    private ServerObservations() {}

    /** Sets the {@code uri} of a request that will reach no handler. */
    static void notePattern(HttpServletRequest request, String pattern) {
        ServerHttpObservationFilter.findObservationContext(request)
                .filter(observation -> observation.getPathPattern() == null)
                .ifPresent(observation -> observation.setPathPattern(pattern));
    }

    static void noteRefusal(HttpServletRequest request, String policy) {
        notePattern(request, RefusalObservations.NO_PATTERN);
        ServerHttpObservationFilter.findObservationContext(request)
                .ifPresent(observation -> RefusalObservations.notePolicy(observation, policy));
    }
}
