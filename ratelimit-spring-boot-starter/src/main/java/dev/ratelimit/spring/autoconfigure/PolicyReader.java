package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.autoconfigure.RateLimitProperties.StoreType;
import dev.ratelimit.spring.engine.Addresses;
import dev.ratelimit.spring.engine.CountOnly;
import dev.ratelimit.spring.engine.HeaderStyle;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.engine.Tier;
import dev.ratelimit.spring.http.PatternText;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.Syntax;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns one policy's properties into a {@link PolicySpec}, or says what is wrong with them. */
final class PolicyReader {

    /** What is left in a value when YAML's quotes, brackets or comments are typed into properties or a variable. */
    private static final Pattern STRAY_SYNTAX =
            Pattern.compile("^[\"'`\\[\\p{Pi}\\x{201a}\\x{201e}]|[\"'\\p{Pi}\\p{Pf}]$|[\\s\\h]#|^-\\h");

    /** A semicolon, or a comma or semicolon from an East Asian keyboard. */
    private static final Pattern OTHER_SEPARATOR = Pattern.compile("(?<!\\\\);|[\\x{3001}\\x{ff0c}\\x{ff1b}]");

    private static final Pattern PERCENT = Pattern.compile("(?i)(\\d{1,3}(\\.\\d{1,2})?)\\h*(%|percent)");
    private static final int MOST_BANS = 20;

    private final String name;
    private final String prefix;
    private final RateLimitProperties.Policy properties;
    private final Defaults defaults;

    PolicyReader(String name, RateLimitProperties.Policy properties, Defaults defaults) {
        this.prefix = "ratelimit.policies." + name + ".";
        this.name = reading("ratelimit.policies." + name, null, () -> Syntax.name(name));
        this.properties = properties;
        this.defaults = defaults;
    }

    /**
     * Returns a map's entries, one for each name. Boot binds {@code my-api} from a file and {@code MYAPI} from the
     * environment as two entries with the same merged values, and the file's comes last.
     */
    static <T> Collection<Map.Entry<String, T>> distinct(Map<String, T> byName) {
        Map<String, Map.Entry<String, T>> entries = new TreeMap<>();
        for (Map.Entry<String, T> entry : byName.entrySet()) {
            Map.Entry<String, T> other = entries.put(Syntax.canonical(entry.getKey()), entry);
            if (other != null && !other.getValue().equals(entry.getValue())) {
                throw new InvalidSettingException(
                        "ratelimit.policies",
                        List.of(other.getKey(), entry.getKey()),
                        "These names differ only in case or dashes, so they are one name. Spell it one way.");
            }
        }
        return entries.values();
    }

    PolicySpec read(StoreType defaultStore, Function<StoreType, Store> stores, boolean hasResolver) {
        List<String> paths = patterns("paths", properties.paths());
        List<String> exclude = patterns("exclude", properties.exclude());
        require(exclude.isEmpty() || !paths.isEmpty(), "exclude", exclude, "Add the paths to exclude these from.");
        Key key = reading(prefix + "key", properties.key(), () -> key(paths));
        long cost = count("cost", properties.cost(), 1);
        List<Tier> tiers = tiers(key, cost, hasResolver);
        StoreType storeType = Objects.requireNonNullElse(properties.store(), defaultStore);
        CountOnly countOnly = countOnly(paths);
        StoreOptions options = new StoreOptions(
                name,
                count("max-keys", properties.maxKeys(), 0),
                bans(key),
                warnAt(tiers.get(0).configured()),
                countOnly != null,
                lease(),
                Objects.requireNonNullElse(properties.onStoreFailure(), defaults.onStoreFailure()));
        return new PolicySpec(
                options,
                reading(prefix + "store", properties.store(), () -> stores.apply(storeType)),
                tiers,
                properties.algorithm(),
                defaults.zone(),
                key,
                !properties.key().isEmpty() || !paths.isEmpty(),
                cost,
                duration("max-wait", properties.maxWait()),
                countOnly,
                properties.mode(),
                headers(countOnly),
                paths,
                exclude);
    }

    private List<String> patterns(String property, List<String> values) {
        List<String> items = items(property, values);
        return reading(prefix + property, items, () -> PatternText.spell(items));
    }

    private Key key(List<String> paths) {
        List<KeyPart> parts = items("key", properties.key()).stream()
                .map(part -> KeyPart.parse(part, defaults.keyResolvers()))
                .toList();
        Key key = parts.isEmpty() ? Key.USER : new Key(parts);
        paths.forEach(key::requireVariablesIn);
        return key;
    }

    private List<Tier> tiers(Key key, long cost, boolean hasResolver) {
        List<Tier> tiers = new ArrayList<>(List.of(Tier.byDefault(limits("limit", properties.limit()))));
        for (Map.Entry<String, RateLimitProperties.Tier> entry : distinct(properties.tiers())) {
            tiers.add(tier(entry.getKey(), entry.getValue(), key, hasResolver));
        }
        return reading(prefix + "cost", properties.cost(), () -> {
            tiers.forEach(tier -> tier.requireFit(cost, tier.configured()));
            return List.copyOf(tiers);
        });
    }

    private Tier tier(String tierName, RateLimitProperties.Tier tier, Key key, boolean hasResolver) {
        String property = "tiers." + tierName;
        List<String> roles = literals(property + ".roles", Syntax.items(lines(orEmpty(tier.roles()))));
        Set<String> keys = literals(property + ".keys", orEmpty(tier.keys())).stream()
                .map(key::normalize)
                .collect(Collectors.toSet());
        Addresses addresses = reading(
                prefix + property + ".addresses", tier.addresses(), () -> Addresses.of(orEmpty(tier.addresses())));
        require(
                !Syntax.canonical(tierName).equals(Tier.DEFAULT),
                property,
                null,
                "That name stands for the policy's own limit. Rename the tier.");
        require(
                hasResolver || tier.roles() != null || tier.keys() != null || tier.addresses() != null,
                property,
                null,
                "Nobody can be in this tier. Give it roles, keys or addresses, or declare a LimitResolver or TierResolver bean.");
        return new Tier(
                reading(prefix + property, null, () -> Syntax.name(tierName)),
                limits(property + ".limit", tier.limit()),
                keys,
                addresses,
                roles);
    }

    private static List<String> orEmpty(@Nullable List<String> values) {
        return Objects.requireNonNullElse(values, List.of());
    }

    private Limits limits(String property, List<String> texts) {
        require(!texts.isEmpty(), property, null, "A limit is required. Set one, such as 100/min.");
        // Boot has split the text at every comma, and the grammar has to see one that groups thousands.
        String text = String.join(",", texts);
        return reading(prefix + property, text, () -> Limits.parse(text, properties.algorithm(), defaults.zone()));
    }

    private @Nullable CountOnly countOnly(List<String> paths) {
        List<String> items = Syntax.items(properties.countOnly());
        if (items.isEmpty() || (items.size() == 1 && items.get(0).equalsIgnoreCase("all"))) {
            return null;
        }
        CountOnly countOnly = reading(prefix + "count-only", items, () -> new CountOnly(items));
        boolean byRole = properties.tiers().values().stream()
                .anyMatch(tier -> !orEmpty(tier.roles()).isEmpty());
        require(
                !(countOnly.countsFailedLogins() && byRole && !paths.isEmpty()),
                "count-only",
                items,
                "Failed logins are counted ahead of authentication, where roles are unknown. Choose this policy's "
                        + "tiers by keys or addresses.");
        return countOnly;
    }

    private List<Long> bans(Key key) {
        List<String> items = Syntax.items(properties.banFor());
        if (items.size() == 1 && isOff(items.get(0))) {
            return List.of();
        }
        return reading(prefix + "ban-for", String.join(", ", items), () -> {
            List<Long> bans = items.stream().map(Syntax::nanos).toList();
            if (bans.size() > MOST_BANS || (bans.size() > 1 && bans.contains(0L))) {
                throw new IllegalArgumentException(
                        "List up to " + MOST_BANS + " lengths above 0, such as 1m, 10m, 1h.");
            }
            if (bans.isEmpty() || bans.get(0) == 0) {
                return List.of();
            }
            key.requirePerClient();
            return bans;
        });
    }

    private int warnAt(Limits limits) {
        String text = properties.warnAt();
        if (text == null || text.isBlank() || isOff(text)) {
            return 0;
        }
        Matcher share = PERCENT.matcher(Syntax.strip(text));
        int warnAt =
                share.matches() ? (int) Math.round(Double.parseDouble(share.group(1)) * StoreOptions.WHOLE / 100) : 0;
        require(
                warnAt > 0 && warnAt <= StoreOptions.WHOLE,
                "warn-at",
                text,
                "Use a share above 0 and up to 100% with its sign, such as 80%.");
        require(
                limits.isUnlimited() || (limits.longest() >= 0 && !limits.isLeaky(limits.longest())),
                "warn-at",
                text,
                "A leaky bucket or a concurrent limit is never used up. Add a longer limit, such as 10000/month.");
        return warnAt;
    }

    private long lease() {
        return isOff(properties.lease()) ? 0 : count("lease", properties.lease(), 0);
    }

    /** YAML reads an unquoted off as false. */
    private static boolean isOff(@Nullable String text) {
        return text != null && Syntax.strip(text).matches("(?i)none|off|false|0");
    }

    private Set<HeaderStyle> headers(@Nullable CountOnly countOnly) {
        List<HeaderStyle> styles =
                properties.headers().stream().filter(Objects::nonNull).toList();
        require(
                !styles.contains(HeaderStyle.NONE) || styles.size() == 1,
                "headers",
                styles,
                "Use none alone, or ietf, legacy or both.");
        return styles.isEmpty() ? PolicySpec.defaultHeaders(countOnly) : EnumSet.copyOf(styles);
    }

    private List<String> items(String property, List<String> values) {
        return resolved(property, Syntax.items(lines(values)));
    }

    /** A YAML block may hold one item on each line. */
    private static List<String> lines(List<String> values) {
        return values.stream().flatMap(String::lines).toList();
    }

    /** Boot leaves a placeholder that has no value as it is, which would make a valid pattern, header name or key. */
    private List<String> resolved(String property, List<String> values) {
        require(
                values.stream().noneMatch(value -> value.contains("${")),
                property,
                null,
                "A ${...} placeholder in it has no value. Set that property, or give a default.");
        return values;
    }

    /** Returns values that have no grammar to catch a slip. They may be secrets, so no message shows them. */
    private List<String> literals(String property, List<String> values) {
        List<String> literals = lines(values).stream()
                .map(Syntax::strip)
                .filter(value -> !value.isEmpty())
                .toList();
        require(
                literals.stream().noneMatch(STRAY_SYNTAX.asPredicate()),
                property,
                null,
                "Quotes, brackets or a comment have become part of a value, which would then match nobody. Write the bare values, with commas between them.");
        require(
                literals.stream().noneMatch(OTHER_SEPARATOR.asPredicate()),
                property,
                null,
                "Put plain commas between the values. Write \\; for a semicolon that is part of one.");
        return resolved(
                property,
                literals.stream().map(value -> value.replace("\\;", ";")).toList());
    }

    private long count(String property, @Nullable String text, long otherwise) {
        return text == null || text.isBlank() ? otherwise : reading(prefix + property, text, () -> Syntax.count(text));
    }

    private @Nullable Long duration(String property, @Nullable String text) {
        return text == null || text.isBlank() ? null : reading(prefix + property, text, () -> Syntax.nanos(text));
    }

    private void require(boolean condition, String property, @Nullable Object value, String remedy) {
        if (!condition) {
            throw new InvalidSettingException(prefix + property, value, remedy);
        }
    }
}
