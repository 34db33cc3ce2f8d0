package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.Algorithm;
import dev.ratelimit.spring.engine.HeaderStyle;
import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.jdbc.InitializeSchema;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * Everything under {@code ratelimit}.
 *
 * @param enabled Whether to limit at all. If false, the filter and the aspect are off and RateLimiters allows all.
 * @param zone Time zone whose midnight starts fixed windows of days and months.
 * @param trustedProxies Addresses or CIDR ranges whose forwarding header is believed. Default: none, or the private
 *     ranges if one of Boot's forwarded-header strategies is active.
 * @param trustedHops Number of proxies in front, the peer included, for platforms whose addresses are not fixed. An
 *     alternative to trusted-proxies.
 * @param forwardedHeader Header in which trusted proxies name the client: X-Forwarded-For (the default), Forwarded, or
 *     a single-value one such as X-Real-IP.
 * @param ipv6Prefix Length of the IPv6 networks whose clients share a key.
 * @param maxWaiting Most requests that may wait for permits at once. Default: a quarter of the server's threads,
 *     1000 with virtual threads, or 10,000 in WebFlux.
 * @param store Where usage is kept.
 * @param onStoreFailure What happens to requests while a shared store is out of reach.
 * @param redis Settings of the Redis store. The connection comes from spring.data.redis.
 * @param jdbc Settings of the database store.
 * @param memcached Settings of the Memcached store.
 * @param openapi Settings of the OpenAPI document.
 * @param policies Policies by name.
 */
@ConfigurationProperties("ratelimit")
public record RateLimitProperties(
        @DefaultValue("true") boolean enabled,
        @DefaultValue("UTC") String zone,
        @Nullable List<String> trustedProxies,
        @Nullable String trustedHops,
        @Nullable String forwardedHeader,
        @DefaultValue("64") int ipv6Prefix,
        @Nullable Integer maxWaiting,
        @DefaultValue("memory") StoreType store,
        @DefaultValue("local") OnStoreFailure onStoreFailure,
        @DefaultValue Redis redis,
        @DefaultValue Jdbc jdbc,
        @DefaultValue Memcached memcached,
        @DefaultValue Openapi openapi,
        @DefaultValue Map<String, Policy> policies) {

    /**
     * The OpenAPI document.
     *
     * @param enabled Whether springdoc's document shows each operation's limits, its 429 and the quota headers.
     */
    public record Openapi(@DefaultValue("true") boolean enabled) {}

    /** Where usage is kept. */
    public enum StoreType {
        /** In each instance, for itself. */
        MEMORY,
        /** In Redis, shared by all instances. */
        REDIS,
        /** In the database, shared by all instances. */
        JDBC,
        /** In Memcached, shared by all instances. */
        MEMCACHED
    }

    /**
     * The Redis store.
     *
     * @param timeout Longest that a round trip to Redis may take.
     * @param prefix Start of every key in Redis. Default: "ratelimit:" and spring.application.name.
     */
    public record Redis(
            @DefaultValue("250ms") String timeout, @Nullable String prefix) {}

    /**
     * The database store.
     *
     * @param url JDBC URL of the database. Default: the application's database.
     * @param username User that the store logs in as. Default: the application's, unless there is a url.
     * @param password Password of that user.
     * @param initializeSchema When to create the table, if it is missing.
     * @param table Name of the table, with an optional schema.
     * @param timeout Longest that the database may take to answer.
     * @param prefix Start of every row's id. Default: "ratelimit:" and spring.application.name.
     */
    public record Jdbc(
            @Nullable String url,
            @Nullable String username,
            @Nullable String password,
            @DefaultValue("embedded") InitializeSchema initializeSchema,
            @DefaultValue("rate_limits") String table,
            @DefaultValue("1s") String timeout,
            @Nullable String prefix) {}

    /**
     * The Memcached store.
     *
     * @param servers Servers that the keys are spread over, each as host:port.
     * @param timeout Longest that a round trip to Memcached may take.
     * @param prefix Start of every key in Memcached. Default: "ratelimit:" and spring.application.name.
     */
    public record Memcached(
            @DefaultValue List<String> servers,
            @DefaultValue("250ms") String timeout,
            @Nullable String prefix) {}

    /**
     * One policy. Its numbers are text, because Boot would cut 1.5 down to 1 and read 10.000 as 10.
     *
     * @param limit Limits, all of which must allow, such as "10/s, 1000/day fixed-window, 3 concurrent".
     * @param algorithm Algorithm of the limits that name none.
     * @param paths Spring MVC patterns that the policy applies to, each with an optional method: "POST /login".
     * @param exclude Patterns that it leaves alone.
     * @param key Whose budget a request spends: user (the default), ip, global, route, header:name, param:name,
     *     path:variable or bean:name, or several of them.
     * @param cost Permits that a request takes.
     * @param maxKeys Most keys held in memory. Default: as many as fit in the quarter of the heap that all
     *     policies share.
     * @param headers Quota headers to send: ietf and legacy (the default), one of them, or none (the default
     *     where count-only names auth-failure or 401).
     * @param tiers Groups of callers with limits of their own, by name.
     * @param countOnly Outcomes that count: statuses such as 401 or 4xx, or auth-failure. Default: all.
     * @param banFor How long a key that is refused stays refused. With several lengths, each further ban takes the next.
     *     Default: none.
     * @param warnAt Use of a key's longest limit, such as 80%, at which a QuotaWarningEvent is published. Default: none.
     * @param maxWait How long a request may wait for its permits. Default: 0, or 1s for leaky-bucket.
     * @param mode Whether to refuse, only to count, or to do nothing.
     * @param store Where usage is kept. Default: ratelimit.store.
     * @param onStoreFailure What happens while a shared store is out of reach. Default: ratelimit.on-store-failure.
     * @param lease Permits taken from a shared store at once for a busy key and spent locally. Default: off.
     */
    public record Policy(
            @DefaultValue List<String> limit,
            @DefaultValue("token-bucket") Algorithm algorithm,
            @DefaultValue List<String> paths,
            @DefaultValue List<String> exclude,
            @DefaultValue List<String> key,
            @DefaultValue("1") String cost,
            @Nullable String maxKeys,
            @DefaultValue List<HeaderStyle> headers,
            @DefaultValue Map<String, Tier> tiers,
            @DefaultValue List<String> countOnly,
            @DefaultValue List<String> banFor,
            @Nullable String warnAt,
            @Nullable String maxWait,
            @DefaultValue("enforce") Mode mode,
            @Nullable StoreType store,
            @Nullable OnStoreFailure onStoreFailure,
            @Nullable String lease) {}

    /**
     * One tier. A list that is left out is null, unlike one that is empty for now.
     *
     * @param limit Limits that replace the policy's: "unlimited" exempts and "0/s" blocks.
     * @param roles Roles whose users are in the tier.
     * @param keys Keys that are in the tier.
     * @param addresses Addresses or CIDR ranges whose clients are in the tier.
     */
    public record Tier(
            @DefaultValue List<String> limit,
            @Nullable List<String> roles,
            @Nullable List<String> keys,
            @Nullable List<String> addresses) {}
}
