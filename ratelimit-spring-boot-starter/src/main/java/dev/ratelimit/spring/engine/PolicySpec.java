package dev.ratelimit.spring.engine;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.ZoneId;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A policy as it was configured.
 *
 * @param tiers the default tier, then the others
 * @param algorithm for limits that name none
 * @param keyIsKnown false if nothing says what the keys that code passes in are, so that they may be secrets
 * @param maxWaitNanos null for the default, which depends on the algorithm
 * @param paths the patterns that the filter applies it by
 */
public record PolicySpec(
        StoreOptions options,
        Store store,
        List<Tier> tiers,
        Algorithm algorithm,
        ZoneId zone,
        Key key,
        boolean keyIsKnown,
        long cost,
        @Nullable Long maxWaitNanos,
        @Nullable CountOnly countOnly,
        Mode mode,
        Set<HeaderStyle> headers,
        List<String> paths,
        List<String> exclude) {

    /** The quota headers of a policy that does not choose. */
    public static final Set<HeaderStyle> DEFAULT_HEADERS = Set.of(HeaderStyle.IETF, HeaderStyle.LEGACY);

    /** Returns the tier of the callers that no other tier has. */
    public Tier defaultTier() {
        return tiers.get(0);
    }

    /** Returns the tiers besides the default one. */
    public List<Tier> otherTiers() {
        return tiers.subList(1, tiers.size());
    }

    /** Returns whether there is any tier besides the default one. */
    public boolean hasTiers() {
        return tiers.size() > 1;
    }

    /** Returns whether its {@code count-only} covers rejected credentials. */
    public boolean countsFailedLogins() {
        return countsFailedLogins(countOnly);
    }

    private static boolean countsFailedLogins(@Nullable CountOnly countOnly) {
        return countOnly != null && countOnly.countsFailedLogins();
    }

    /**
     * Returns the headers of a policy that does not choose. A failed-login policy sends none, because its few remaining
     * attempts would replace the API's quota in the headers.
     */
    public static Set<HeaderStyle> defaultHeaders(@Nullable CountOnly countOnly) {
        return countsFailedLogins(countOnly) ? Set.of(HeaderStyle.NONE) : DEFAULT_HEADERS;
    }

    /** What the application sets for all policies, and so all that an annotation's own policy needs besides itself. */
    public record Defaults(Store store, OnStoreFailure onStoreFailure, ZoneId zone, Set<String> keyResolvers) {

        /** Returns a policy with nothing but limits and a key. */
        public PolicySpec plain(String name, Limits limits, Algorithm algorithm, Key key) {
            return new PolicySpec(
                    new StoreOptions(name, 0, List.of(), 0, false, 0, onStoreFailure),
                    store,
                    List.of(Tier.byDefault(limits)),
                    algorithm,
                    zone,
                    key,
                    true,
                    1,
                    null,
                    null,
                    Mode.ENFORCE,
                    DEFAULT_HEADERS,
                    List.of(),
                    List.of());
        }
    }
}
