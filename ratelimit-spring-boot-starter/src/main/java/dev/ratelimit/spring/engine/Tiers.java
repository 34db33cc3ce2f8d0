package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.support.LogOnce;
import dev.ratelimit.spring.support.Syntax;
import inet.ipaddr.IPAddress;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Chooses a caller's tier. Immutable: it is rebuilt when members or limits change, as limits decide precedence. */
final class Tiers {

    /** Never the order in the file, which profiles change. */
    private static final Comparator<Tier> PRECEDENCE = Comparator.comparing(Tier::blocks)
            .thenComparing(Tier.BY_SIZE)
            .reversed()
            .thenComparing(Tier::name);

    private final Tier byDefault;
    final boolean defaultOnly;
    private final Map<String, Tier> byName = new HashMap<>();
    private final Map<String, Tier> byKey = new HashMap<>();
    private final Listed[] byAddress;
    private final Listed[] byRole;
    private final Tier whenUnknown;
    private final LogOnce unknownTier = new LogOnce();

    /** A tier's members as they were, so that a caller whom a refresh moves is always found in one tier or the other. */
    private record Listed(Tier tier, Tier.Members members) {}

    Tiers(Tier byDefault, List<Tier> others) {
        this.byDefault = byDefault;
        this.defaultOnly = others.isEmpty();
        List<Tier> ranked = others.stream().sorted(PRECEDENCE).toList();
        Stream.concat(Stream.of(byDefault), ranked.stream()).forEach(tier -> {
            byName.put(tier.name(), tier);
            byName.put(Syntax.canonical(tier.name()), tier);
            tier.members().keys().forEach(key -> byKey.putIfAbsent(key, tier));
        });
        List<Listed> listed =
                ranked.stream().map(tier -> new Listed(tier, tier.members())).toList();
        byAddress = listed.stream()
                .filter(each -> !each.members.addresses().isEmpty())
                .toArray(Listed[]::new);
        byRole = listed.stream().filter(each -> each.tier.hasRoles()).toArray(Listed[]::new);
        whenUnknown = !byDefault.limits().isUnlimited()
                ? byDefault
                : ranked.stream()
                        .filter(tier -> !tier.limits().isUnlimited())
                        .min(Comparator.comparing(Tier::blocks).thenComparing(Tier.BY_SIZE))
                        .orElse(byDefault);
    }

    Tier of(String policy, String key, Caller caller) {
        if (defaultOnly) {
            return byDefault;
        }
        String chosen = caller.tier(policy);
        Tier tier = chosen == null ? null : named(chosen);
        if (tier == null && chosen != null && !chosen.equals(Caller.TIER_UNKNOWN)) {
            unknownTier.log("The TierResolver named a tier that rate limit policy '" + policy + "' lacks", null);
        }
        if (tier == null) {
            tier = byKey.get(key);
        }
        if (tier == null && byAddress.length > 0) {
            tier = at(caller.ip());
        }
        for (int i = 0; tier == null && i < byRole.length; i++) {
            tier = byRole[i].members.hasRoleOf(caller) ? byRole[i].tier : null;
        }
        // Where only the resolver could have limited this caller, its failure must not leave them unlimited.
        return Objects.requireNonNullElse(tier, Caller.TIER_UNKNOWN.equals(chosen) ? whenUnknown : byDefault);
    }

    /** Returns the tier as far as the key alone tells it. */
    Tier of(String key, boolean keyIsAddress) {
        if (defaultOnly) {
            return byDefault;
        }
        Tier tier = byKey.get(key);
        if (tier == null && byAddress.length > 0 && (keyIsAddress || key.startsWith(Key.FALLBACK))) {
            tier = at(Addresses.parse(key.replace(Key.FALLBACK, "").split("/", 2)[0]));
        }
        return Objects.requireNonNullElse(tier, byDefault);
    }

    @Nullable
    Tier named(String name) {
        Tier exact = byName.get(name);
        return exact != null ? exact : byName.get(Syntax.canonical(name));
    }

    boolean needsRoles() {
        return byRole.length > 0;
    }

    private @Nullable Tier at(@Nullable IPAddress address) {
        for (int i = 0; address != null && i < byAddress.length; i++) {
            if (byAddress[i].members.addresses().contains(address)) {
                return byAddress[i].tier;
            }
        }
        return null;
    }
}
