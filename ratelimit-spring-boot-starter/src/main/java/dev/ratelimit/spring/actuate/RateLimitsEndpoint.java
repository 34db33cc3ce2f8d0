package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.policy.Policy;
import dev.ratelimit.spring.policy.RefusedKeys;
import dev.ratelimit.spring.policy.Tier;
import java.util.Map;
import java.util.function.Function;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.lang.Nullable;

/** Shows who is limited. */
@WebEndpoint(id = "ratelimits", defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Spring's Nullable is the one mark of an optional parameter that Boot 3 and 4 share.
public final class RateLimitsEndpoint {

    private final Policies policies;

    /** Creates the endpoint. */
    public RateLimitsEndpoint(Policies policies) {
        this.policies = policies;
    }

    /** Reports every policy. */
    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> policies() {
        return respond(WebEndpointResponse.STATUS_OK, Reports.overview(policies.all()));
    }

    /** Reports one policy with its most refused keys, or one key's state. Spends nothing. */
    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> policy(
            @Selector String name, @Nullable String key, @Nullable String tier) {
        return on(name, policy -> {
            if (key == null && tier == null) {
                return Reports.detail(policy);
            }
            RefusedKeys.Entry known = identify(policy, key);
            return Reports.state(policy, known, tier == null ? known.tier() : tier(policy, tier));
        });
    }

    private static RefusedKeys.Entry identify(Policy policy, @Nullable String key) {
        if (key == null || key.isBlank()) {
            throw new IllegalArgumentException("Name the key, or its fingerprint, in ?key=.");
        }
        return policy.identify(key);
    }

    private static Tier tier(Policy policy, String name) {
        Tier tier = policy.tierNamed(name);
        if (tier == null) {
            throw new IllegalArgumentException("There is no such tier. Use one of "
                    + policy.spec().tiers().stream().map(Tier::name).toList() + ".");
        }
        return tier;
    }

    private WebEndpointResponse<Map<String, Object>> on(String name, Function<Policy, Map<String, Object>> operation) {
        Policy policy = policies.find(name);
        if (policy == null) {
            return refuse(
                    WebEndpointResponse.STATUS_NOT_FOUND,
                    "There is no such policy. Use one of "
                            + policies.all().stream().map(Policy::name).toList() + ".");
        }
        try {
            return respond(WebEndpointResponse.STATUS_OK, operation.apply(policy));
        } catch (IllegalArgumentException e) {
            return refuse(WebEndpointResponse.STATUS_BAD_REQUEST, String.valueOf(e.getMessage()));
        }
    }

    /** Answers in the body, because Boot's error page leaves out an exception's message by default. */
    static WebEndpointResponse<Map<String, Object>> refuse(int status, String cause) {
        return respond(status, Map.of("error", cause));
    }

    /** The wrapper selects the actuator's own JSON mapper, which the application's settings do not reach. */
    private static WebEndpointResponse<Map<String, Object>> respond(int status, Map<String, Object> body) {
        return new WebEndpointResponse<>(OperationResponseBody.of(body), status);
    }
}
