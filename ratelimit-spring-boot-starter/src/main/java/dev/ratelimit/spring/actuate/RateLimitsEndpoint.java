package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.admin.NotSharedException;
import dev.ratelimit.spring.admin.Setting;
import dev.ratelimit.spring.admin.Setting.PolicyMode;
import dev.ratelimit.spring.admin.Setting.TierLimit;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.RefusedKeys;
import dev.ratelimit.spring.engine.Tier;
import dev.ratelimit.spring.store.OverrideStore;
import dev.ratelimit.spring.support.LogText;
import dev.ratelimit.spring.support.Syntax;
import java.security.Principal;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.lang.Nullable;

/** Shows who is limited and, where the operator allows writes, resets, blocks or grants to a key, or changes a policy live. */
@WebEndpoint(id = RateLimitsEndpoint.ID, defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Spring's Nullable is the one mark of an optional parameter that Boot 3 and 4 share.
public final class RateLimitsEndpoint {

    /** The endpoint's name in the actuator. */
    static final String ID = "ratelimits";

    static final EndpointId ENDPOINT_ID = EndpointId.of(ID);

    /** The parameter that the path supplies. */
    static final String SELECTOR = "policyName";

    private static final Log log = LogFactory.getLog(RateLimitsEndpoint.class);

    private final Policies policies;
    private final LiveChanges changes;

    RateLimitsEndpoint(Policies policies, LiveChanges changes) {
        this.policies = policies;
        this.changes = changes;
    }

    /** Returns the patterns of the paths that take writes. */
    static Stream<String> writePatterns(ObjectProvider<PathMappedEndpoints> endpoints) {
        return endpoints.stream()
                .flatMap(paths -> Stream.ofNullable(paths.getPath(ENDPOINT_ID)))
                .map(path -> path + "/{" + SELECTOR + "}");
    }

    /** Reports every policy. */
    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> policies() {
        changes.noteUse();
        return respond(WebEndpointResponse.STATUS_OK, Reports.overview(policies.all()));
    }

    /** Reports one policy with its most refused keys, or one key's state. Spends nothing. */
    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> policy(
            @Selector String policyName, @Nullable String key, @Nullable String tier) {
        return on(policyName, policy -> {
            if (key == null && tier == null) {
                return Reports.detail(policy);
            }
            RefusedKeys.Entry known = identify(policy, key);
            Map<String, Object> report = Reports.state(policy, known, tier == null ? known.tier() : tier(policy, tier));
            if (!probeStore(policy)) {
                report.put("degraded", true);
            }
            return report;
        });
    }

    /** Forgets a key's usage and lifts its ban. */
    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> reset(
            @Selector String policyName, @Nullable String key, SecurityContext security) {
        return on(policyName, policy -> {
            RefusedKeys.Entry known = identify(policy, key);
            requireStore(policy);
            policy.keys().reset(known.key());
            log.info("Rate limit policy '" + policy.name() + "': key " + LogText.quoted(known.shown()) + " reset by "
                    + operator(security));
            return Reports.state(policy, known, known.tier());
        });
    }

    /** Changes a tier's limit, the mode or both, and either can be {@code configured}. With a key, grants or blocks. */
    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> change(
            @Selector String policyName,
            @Nullable String limit,
            @Nullable String tier,
            @Nullable String mode,
            @Nullable String key,
            @Nullable String grant,
            @Nullable String block,
            SecurityContext security) {
        return on(policyName, policy -> {
            if (key != null || grant != null || block != null) {
                if (limit != null || mode != null || (grant == null) == (block == null)) {
                    throw new IllegalArgumentException(
                            "Send a key with either grant or block. A limit or mode applies to all keys.");
                }
                return changeKey(policy, identify(policy, key), tier, grant, block, security);
            }
            Map<Setting, String> typed = new LinkedHashMap<>();
            if (limit != null) {
                typed.put(new TierLimit(policy, tier(policy, tier == null ? Tier.DEFAULT : tier)), limit);
            } else if (tier != null) {
                throw new IllegalArgumentException("A tier needs a limit. The mode is that of the whole policy.");
            }
            if (mode != null) {
                typed.put(new PolicyMode(policy), mode);
            }
            if (typed.isEmpty()) {
                throw new IllegalArgumentException("There is nothing to change. Send a limit, a mode or both.");
            }
            typed.replaceAll(Setting::read);
            changes.make(typed, operator(security));
            Map<String, Object> report = Reports.detail(policy);
            report.put("shared", changes.areShared());
            return report;
        });
    }

    private static Map<String, Object> changeKey(
            Policy policy,
            RefusedKeys.Entry key,
            @Nullable String tierName,
            @Nullable String grant,
            @Nullable String block,
            SecurityContext security) {
        Tier tier = tierName == null ? key.tier() : tier(policy, tierName);
        long amount = grant != null ? Syntax.count(grant) : Syntax.nanos(String.valueOf(block));
        if (tier.limits().isUnlimited()) {
            throw new IllegalArgumentException("The key has no limit in tier " + tier.name()
                    + ", so this would change nothing. If it is in another tier, name that.");
        }
        requireStore(policy);
        if (grant != null) {
            policy.keys().grant(key.key(), tier, amount);
        } else {
            policy.keys().block(key.key(), tier, Duration.ofNanos(amount));
        }
        log.info("Rate limit policy '" + policy.name() + "': key " + LogText.quoted(key.shown())
                + (grant != null ? " granted " + amount : " blocked for " + Duration.ofNanos(amount)) + " by "
                + operator(security));
        return Reports.state(policy, key, tier);
    }

    private static void requireStore(Policy policy) {
        if (!probeStore(policy)) {
            throw new NotSharedException();
        }
    }

    /** Returns whether the store answers. It hides an outage from requests, but an operator has to be told. */
    private static boolean probeStore(Policy policy) {
        try {
            if (policy.spec().store() instanceof OverrideStore shared) {
                shared.overrides();
            }
            return true;
        } catch (RuntimeException e) {
            return false;
        }
    }

    private static String operator(SecurityContext security) {
        Principal user = security.getPrincipal();
        return user == null ? "an anonymous caller" : LogText.quoted(String.valueOf(user.getName()));
    }

    private static RefusedKeys.Entry identify(Policy policy, @Nullable String key) {
        if (key == null || key.isBlank()) {
            throw new IllegalArgumentException("Name the key, or its fingerprint, in ?key= or in the JSON of a POST.");
        }
        return policy.keys().identify(key);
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
        changes.noteUse();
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
        } catch (NotSharedException e) {
            log.warn("Rate limit policy '" + policy.name() + "': a write was refused. " + e.getMessage());
            return refuse(WebEndpointResponse.STATUS_SERVICE_UNAVAILABLE, String.valueOf(e.getMessage()));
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
