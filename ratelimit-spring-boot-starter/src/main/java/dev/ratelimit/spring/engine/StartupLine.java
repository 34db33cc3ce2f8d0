package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.MemoryStore;
import dev.ratelimit.spring.support.Syntax;
import java.math.BigDecimal;
import java.time.ZoneOffset;
import java.util.Collection;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.stream.Collectors;

/** Describes a policy by every setting that is not the default, so that the log shows how its properties were read. */
final class StartupLine {

    private final StringJoiner line = new StringJoiner("; ");

    private StartupLine() {}

    static String of(PolicySpec spec) {
        return new StartupLine().describe(spec);
    }

    private String describe(PolicySpec spec) {
        StoreOptions options = spec.options();
        Long maxWait = spec.maxWaitNanos();
        line.add("Rate limit policy '" + options.policy() + "': "
                + spec.defaultTier().limits() + " by " + spec.key()
                + (spec.paths().isEmpty() ? ", for annotations and code" : " on " + list(spec.paths())));
        addIf(!spec.exclude().isEmpty(), "exclude " + list(spec.exclude()));
        spec.otherTiers().forEach(tier -> line.add(tier.name() + " " + tier.limits() + members(tier)));
        addIf(spec.cost() != 1, "cost " + spec.cost());
        addIf(spec.countOnly() != null, "count-only " + spec.countOnly());
        addIf(
                !options.bans().isEmpty(),
                "ban-for " + list(options.bans().stream().map(Syntax::duration).toList()));
        addIf(
                options.warnAt() > 0,
                "warn-at "
                        + BigDecimal.valueOf(options.warnAt(), 2)
                                .stripTrailingZeros()
                                .toPlainString() + "%");
        if (maxWait != null) {
            line.add("max-wait " + Syntax.duration(maxWait));
        }
        addIf(spec.mode() != Mode.ENFORCE, "mode " + spec.mode());
        addIf(
                !spec.headers().equals(PolicySpec.defaultHeaders(spec.countOnly())),
                lower("headers " + list(spec.headers().stream().sorted().toList())));
        addIf(options.maxKeys() > 0, "max-keys " + options.maxKeys());
        addIf(!(spec.store() instanceof MemoryStore), "store " + spec.store().type());
        addIf(options.onFailure() != OnStoreFailure.LOCAL, lower("on-store-failure " + options.onFailure()));
        addIf(options.lease() > 0, "lease " + options.lease());
        addIf(!spec.zone().normalized().equals(ZoneOffset.UTC), "zone " + spec.zone());
        return line.toString();
    }

    /** Keys may be secrets, and addresses may be thousands, so neither is spelt out. */
    private static String members(Tier tier) {
        StringJoiner members = new StringJoiner(" and ", " for ", "").setEmptyValue("");
        if (!tier.members().keys().isEmpty()) {
            members.add(tier.members().keys().size() + (tier.members().keys().size() == 1 ? " key" : " keys"));
        }
        if (!tier.members().addresses().isEmpty()) {
            members.add("listed addresses");
        }
        if (!tier.members().roles().isEmpty()) {
            members.add((tier.members().roles().size() == 1 ? "role " : "roles ")
                    + list(tier.members().roles()));
        }
        return members.toString();
    }

    private void addIf(boolean isSet, String setting) {
        if (isSet) {
            line.add(setting);
        }
    }

    private static String list(Collection<?> values) {
        return values.stream().map(String::valueOf).collect(Collectors.joining(", "));
    }

    private static String lower(String text) {
        return text.toLowerCase(Locale.ROOT);
    }
}
