package dev.ratelimit.spring.openapi;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.engine.HeaderStyle;
import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.Tier;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * What an API's clients are told of a policy. It holds configured values, because springdoc keeps its document and so
 * would show a live change long after it had ended.
 *
 * @param tiers the limits of each tier, by its name
 * @param varies whether the application may give a caller limits that are not listed
 */
record PublicPolicy(String name, String limit, Map<String, String> tiers, boolean varies, Set<HeaderStyle> headers) {

    /** Returns nothing for a policy that limits no ordinary client, or whose numbers would help to guess passwords. */
    static Optional<PublicPolicy> of(Policy policy) {
        if (policy.configuredMode() != Mode.ENFORCE || policy.spec().countsFailedLogins()) {
            return Optional.empty();
        }
        Map<String, String> tiers = new TreeMap<>();
        for (Tier tier : policy.spec().otherTiers()) {
            Limits limits = tier.configured();
            // That some callers are exempt or blocked is the operator's business.
            if (!limits.isUnlimited() && limits.canFit(0)) {
                tiers.put(tier.name(), limits.toString());
            }
        }
        Limits limits = policy.spec().defaultTier().configured();
        if (limits.isUnlimited() && tiers.isEmpty() && !policy.hasLimitResolver()) {
            return Optional.empty();
        }
        return Optional.of(new PublicPolicy(
                policy.name(),
                limits.toString(),
                tiers,
                policy.hasLimitResolver(),
                policy.spec().headers()));
    }

    /** Returns a list item. Names stand in code spans, where an underscore is not emphasis. */
    String asMarkdown() {
        StringBuilder item = new StringBuilder("- `" + name + "`: " + limit);
        tiers.forEach((tier, limits) -> item.append("; tier `" + tier + "`: " + limits));
        return item + (varies ? ". A caller's own limits may differ." : "");
    }

    Map<String, Object> asData() {
        Map<String, Object> data = new LinkedHashMap<>();
        data.put("policy", name);
        data.put("limit", limit);
        if (!tiers.isEmpty()) {
            data.put("tiers", tiers);
        }
        return data;
    }
}
