package dev.ratelimit.spring.web;

import dev.ratelimit.spring.policy.Admission;
import dev.ratelimit.spring.policy.Caller;
import dev.ratelimit.spring.policy.Claim;
import dev.ratelimit.spring.policy.KeyPart;
import dev.ratelimit.spring.web.ClientAddresses.Client;
import inet.ipaddr.IPAddress;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Method;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerMapping;

/** One request as policies see it, from the first filter to its outcome, over all its dispatches. */
final class Exchange implements Caller {

    final Admission admission;
    final LoginEvidence login = new LoginEvidence();

    /** Null if no policy depends on the outcome. */
    volatile @Nullable Settlement settlement;

    private final Exchanges shared;
    private HttpServletRequest request;
    private HttpServletResponse response;
    private @Nullable Client client;
    private @Nullable Method enteredHandler;

    Exchange(Exchanges shared, HttpServletRequest request, HttpServletResponse response) {
        this.shared = shared;
        this.request = request;
        this.response = response;
        this.admission = shared.policies.newAdmission();
    }

    void rewrap(HttpServletRequest wrappedRequest, HttpServletResponse wrappedResponse) {
        request = wrappedRequest;
        response = wrappedResponse;
    }

    @Override
    public void note(Throwable failure) {
        if (rejectsCredentials(failure)) {
            login.rejected = true;
            // Any other thread may run beside the request's own, which alone may touch the admission.
            if (Settlement.pending() == this) {
                admission.credentialsRejected();
            }
        }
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

    @Override
    public String address() {
        return client().key();
    }

    @Override
    public @Nullable IPAddress ip() {
        return client().ip();
    }

    private Client client() {
        if (client == null) {
            client = shared.addresses.of(request);
        }
        return client;
    }

    @Override
    public @Nullable String read(KeyPart part) {
        return switch (part.kind()) {
            case HEADER -> request.getHeader(part.name());
            case PARAM -> parameter(part.name());
            case BEAN -> shared.resolveKey(part.name(), request);
            default ->
                request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE) instanceof Map<?, ?> variables
                        ? (String) variables.get(part.name())
                        : null;
        };
    }

    private @Nullable String parameter(String name) {
        try {
            return request.getParameter(name);
        } catch (RuntimeException malformed) {
            return null;
        }
    }

    @Override
    public @Nullable String tier(String policy) {
        return shared.resolveTier(policy, request);
    }

    @Override
    public boolean rejectsCredentials(Throwable failure) {
        return shared.thread.rejectsCredentials(failure);
    }

    @Override
    public Admission admission() {
        return admission;
    }

    @Override
    public @Nullable Admission enterHandler(Method method) {
        if (!method.equals(enteredHandler)
                && request.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE) instanceof HandlerMethod handler
                && method.equals(BridgeMethodResolver.findBridgedMethod(handler.getMethod()))) {
            enteredHandler = method;
            return admission;
        }
        return null;
    }

    @Override
    public void handlerStarts() {
        admission.commit();
        QuotaHeaders.write(admission.claims(), response);
    }

    @Override
    public boolean settleLater(List<Claim> claims) {
        Settlement pending = settlement;
        return pending != null && pending.adopt(claims);
    }
}
