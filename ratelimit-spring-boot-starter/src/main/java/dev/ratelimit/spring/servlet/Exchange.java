package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.http.ClientAddresses.Client;
import dev.ratelimit.spring.http.Hop;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.http.ResponseHeaders;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.security.Principal;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.web.servlet.HandlerMapping;

/** A servlet request as policies see it, over all its dispatches. */
final class Exchange extends LimitedRequest {

    final WatchedRequest watched;

    /** Whether a {@link OutcomeListener} is waiting for its end. */
    volatile boolean isFollowed;

    /** Whether a {@link ResponseEnd} is. */
    volatile boolean awaitsEnd;

    private final Exchanges shared;
    private HttpServletRequest request;
    private HttpServletResponse response;
    private @Nullable Hop hop;

    /** A resolver may use a limiter, which would ask that resolver for the request's key or tier. */
    private boolean isResolving;

    Exchange(Exchanges shared, HttpServletRequest request, HttpServletResponse response) {
        super(shared.policies);
        this.shared = shared;
        this.request = request;
        this.response = response;
        this.watched = new WatchedRequest(request, login);
    }

    void rewrap(HttpServletRequest wrappedRequest, HttpServletResponse wrappedResponse) {
        request = wrappedRequest;
        response = wrappedResponse;
    }

    @Override
    protected boolean wasCutOff() {
        return watched.wasCutOff();
    }

    @Override
    public @Nullable String user() {
        String user = shared.thread.user();
        if (user != null) {
            return user;
        }
        Principal principal = request.getUserPrincipal();
        return principal == null ? null : principal.getName();
    }

    @Override
    public boolean hasRole(String role) {
        // Where Spring Security has the user, its wrapper would only ask the same authorities again.
        return shared.thread.hasRole(role) || (shared.thread.user() == null && request.isUserInRole(role));
    }

    /** Reads where the request came from, once. Call it before the application's filters can wrap the request. */
    Hop hop() {
        if (hop == null) {
            hop = Hops.of(request, shared.addresses.header());
        }
        return hop;
    }

    @Override
    protected Client findClient() {
        return shared.clientOf(hop(), request);
    }

    @Override
    public @Nullable String read(KeyPart part) {
        return switch (part.kind()) {
            case HEADER -> request.getHeader(part.name());
            case PARAM -> Parameters.first(request, part.name());
            case BEAN -> resolve(() -> shared.resolveKey(part.name(), request));
            default ->
                request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE) instanceof Map<?, ?> variables
                        ? (String) variables.get(part.name())
                        : null;
        };
    }

    @Override
    public @Nullable String tier(String policy) {
        return resolve(() -> shared.resolveTier(policy, request));
    }

    private synchronized @Nullable String resolve(Supplier<@Nullable String> resolver) {
        if (isResolving) {
            return null;
        }
        isResolving = true;
        try {
            return resolver.get();
        } finally {
            isResolving = false;
        }
    }

    @Override
    public boolean rejectsCredentials(Throwable failure) {
        return shared.thread.rejectsCredentials(failure);
    }

    @Override
    protected @Nullable Object handler() {
        return request.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE);
    }

    @Override
    protected ResponseHeaders responseHeaders() {
        return new ServletHeaders(response);
    }
}
