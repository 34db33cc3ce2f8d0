package dev.ratelimit.benchmark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** What is compared with what, and the ratio aimed at. */
final class Plan {

    /** A limit that nothing reaches. */
    static final String AMPLE = "1000000000/s";

    private static final double NONE = Double.NaN;
    private static final String[] LIBRARIES = {"Bucket4j", "Bucket4j synchronized", "Resilience4j", "Guava", "Failsafe"
    };
    private static final String TWO_LIMITS = AMPLE + ",50000000000/min";
    private static final String EXACT = "100000/ms sliding-window";
    private static final List<String> OTHER_ALGORITHMS =
            List.of(AMPLE + " leaky-bucket", AMPLE + " fixed-window", AMPLE + " sliding-counter", EXACT);

    private static final String AWAY = "Redis 1 ms away, three policies, ";

    /** Our result is compared with that of the best of the rivals. */
    record Row(String work, Metric metric, Case ours, List<Case> rivals, double target) {
        Row(String work, Case ours, List<Case> rivals, double target) {
            this(work, Metric.THROUGHPUT, ours, rivals, target);
        }
    }

    private final List<Row> rows = new ArrayList<>();

    static List<Row> comparisons(boolean everySetUp) {
        Plan plan = new Plan();
        plan.core();
        plan.keyed();
        plan.annotation();
        plan.filter();
        plan.redis();
        plan.redisAway();
        plan.postgres(everySetUp);
        plan.memcached();
        plan.plans();
        return plan.rows;
    }

    static List<Row> latency() {
        Plan plan = new Plan();
        plan.add("Core, 2 threads", Case.of(CoreBenchmark.class).on(2), NONE, "Bucket4j", "Resilience4j");
        plan.add("Keyed, 1,000 keys, 2 threads", Case.of(KeyedBenchmark.class).on(2), NONE, "Bucket4j");
        plan.add("Annotation", Case.of(AnnotationBenchmark.class), NONE, "Resilience4j");
        plan.add("Filter", Case.of(FilterBenchmark.class), NONE, "Bucket4j starter");
        plan.add("Redis, 1,000 keys, 64 threads", store("redis").on(64), NONE, "Bucket4j");
        return plan.rows;
    }

    private void core() {
        Case core = Case.of(CoreBenchmark.class);
        add("Core, 1 thread", core, 1, LIBRARIES);
        add("Core, against a bare clock read", core, 0.8, "clock");
        add("Core, against the least that a decision needs", core, NONE, "clock and one atomic write");
        add("Core, 2 threads", core.on(2), 1.5, LIBRARIES);
        add("Core, 2 threads, refused", core.on(2).refused(), 1.4, LIBRARIES);
        add("Core, 2 threads, p99.9", Metric.P99_9, core.on(2), 1, "Bucket4j");
        add("Core, 64 threads", core.on(64), NONE, LIBRARIES);
        add("Core, two limits", core.with("limit", TWO_LIMITS), NONE, "Bucket4j");
        rows.add(
                new Row("Core, a rate that divides no second", core.with("limit", "700000001/s"), List.of(core), NONE));
        algorithms("Core", core);
    }

    private void keyed() {
        Case keyed = Case.of(KeyedBenchmark.class);
        Case million = keyed.with("keys", 1_000_000);
        add("Keyed, 1 key, 2 threads", keyed.with("keys", 1).on(2), NONE, "Bucket4j");
        add("Keyed, 1,000 keys, 1 thread", keyed, 3, "Bucket4j");
        add("Keyed, 1,000 keys, a peer that keeps idle keys", keyed, NONE, "Bucket4j without expiry");
        add("Keyed, 1,000 keys, 2 threads", keyed.on(2), 2.5, "Bucket4j");
        add("Keyed, 1,000 keys, 64 threads", keyed.on(64), NONE, "Bucket4j");
        add("Keyed, 1,000 keys, refused", keyed.refused(), NONE, "Bucket4j");
        add("Keyed, 100,000 keys, refused", keyed.with("keys", 100_000).refused(), 1, "Bucket4j");
        add("Keyed, 1,000 keys, two limits", keyed.with("limit", TWO_LIMITS), NONE, "Bucket4j");
        add("Keyed, 1,000 keys, slow refill", keyed.with("limit", "1/s burst 1000000"), NONE, "Bucket4j");
        rows.add(new Row("Keyed, 1,000 keys, ban-for", keyed.with("settings", "ban-for=1h"), List.of(keyed), NONE));
        add("Keyed, 1,000,000 keys, 1 thread", million, 3, "Bucket4j");
        add("Keyed, 1,000,000 keys, 2 threads", million.on(2), 2.5, "Bucket4j");
        add("Keyed, 1,000,000 keys, skewed", million.with("spread", "skewed"), NONE, "Bucket4j");
        Case flood = keyed.with("keys", 100_000).with("spread", "new").with("limit", "100/hour");
        add("Keyed, new keys against a full cache", flood, 1, "Bucket4j");
        add("Keyed, new keys against a full cache, 2 threads", flood.on(2), 1, "Bucket4j");
        algorithms("Keyed", keyed);
    }

    private void algorithms(String label, Case tokenBucket) {
        for (String limit : OTHER_ALGORITHMS) {
            double target = limit.equals(EXACT) ? 1 / 2.0 : 1 / 1.5;
            rows.add(new Row(
                    label + ", " + algorithm(limit), tokenBucket.with("limit", limit), List.of(tokenBucket), target));
        }
    }

    private void annotation() {
        Case annotation = Case.of(AnnotationBenchmark.class);
        add("Annotation", annotation, 10, "Resilience4j");
        rows.add(new Row(
                "Annotation, SpEL key", annotation.with("key", "spel"), List.of(annotation.by("Resilience4j")), 4));
        add("Annotation, refused", annotation.refused(), NONE, "Resilience4j");
        add("Annotation, concurrent", annotation.with("limit", "10000 concurrent"), 5, "Resilience4j bulkhead");
    }

    private void filter() {
        Case filter = Case.of(FilterBenchmark.class);
        add("Filter", filter, 10, "Bucket4j starter");
        add("Filter, refused", filter.refused(), NONE, "Bucket4j starter");
        Case crowd = filter.with("clients", 100_000);
        add("Filter, 100,000 addresses", crowd, 10, "Bucket4j starter");
        add("Filter, 100,000 IPv6 addresses", crowd.with("ipVersion", 6), 10, "Bucket4j starter");
        add("Filter, WebFlux", Case.of(WebFilterBenchmark.class), 10, "Bucket4j starter");
        rows.add(new Row("Filter, 200 policies", filter.with("policies", 200), List.of(filter), 0.5));
        rows.add(new Row("Filter, behind a proxy", filter.with("setting", "proxy"), List.of(filter), NONE));
        rows.add(new Row("Filter, with tiers", filter.with("setting", "tiers"), List.of(filter), NONE));
    }

    private void redis() {
        Case redis = store("redis");
        Case hot = redis.with("keys", 1).on(64);
        List<Case> batching = List.of(hot.by("Bucket4j batching"));
        rows.add(new Row("Redis, 1 thread, against Redisson", redis, List.of(redis.by("Redisson")), 1));
        add("Redis, CPU a decision, 1,000 keys, 64 threads", Metric.CPU, redis.on(64), 1, "Bucket4j");
        add("Redis, 1 key, refused", redis.with("keys", 1).refused(), NONE, "Bucket4j");
        for (String limit :
                List.of(AMPLE, AMPLE + " leaky-bucket", AMPLE + " fixed-window", AMPLE + " sliding-counter")) {
            String label = "Redis, " + algorithm(limit) + ", ";
            Case ours = limit.equals(AMPLE) ? redis : redis.with("limit", limit);
            Case oneKey = ours.with("keys", 1).on(64);
            rows.add(new Row(label + "1 thread", ours, List.of(redis.by("Bucket4j")), 1.8));
            rows.add(new Row(
                    label + "1,000 keys, 64 threads", ours.on(64), rivals(redis.on(64), "Bucket4j", "Redisson"), 3));
            rows.add(new Row(label + "1 key, 64 threads", oneKey, batching, 1));
            rows.add(new Row(label + "1 key, 64 threads, lease", oneKey.with("lease", 1000), batching, 10));
        }
    }

    private void redisAway() {
        Case away = store("redis").with("away", true).with("policies", 3);
        List<Case> roundTrip = List.of(away.by(StorePeers.ROUND_TRIP));
        for (Case clients : List.of(away, away.on(64))) {
            String label = AWAY + (clients.threads() == 1 ? "1 client" : "64 clients");
            rows.add(new Row(label + ", in round trips", Metric.ROUND_TRIPS, clients, roundTrip, 1.3));
            add(label + ", median against Bucket4j", Metric.MEDIAN, clients, 4, "Bucket4j");
            add(label + ", median against Redisson", Metric.MEDIAN, clients, 2, "Redisson");
        }
        Case crowd = new Case(CrowdBenchmark.class, 1, away.parameters());
        String[] peers = {"Bucket4j", "Bucket4j batching", "Redisson"};
        add(AWAY + "1,000 virtual threads", crowd.with("style", "virtual"), 3, peers);
        add(AWAY + "1,000 reactive clients", crowd.with("style", "reactive"), 3, peers);
    }

    /** A short run tries only the set-ups that suit a row: no batching for one thread, and always for one key. */
    private void postgres(boolean everySetUp) {
        Case one = store("jdbc");
        Case many = one.on(64);
        onPostgres("PostgreSQL, 1 thread", one, 1, "(?!.*batching).* 16");
        onPostgres("PostgreSQL, 1,000 keys, 64 threads", many, 5, everySetUp ? ".*" : ".* 64");
        onPostgres("PostgreSQL, 1 key, 64 threads", many.with("keys", 1), 1, everySetUp ? ".* 16" : ".*batching.* 16");
        Case away = many.with("away", true);
        onPostgres("PostgreSQL 1 ms away, 1,000 keys, 64 threads", away, 5, everySetUp ? ".* 64" : ".*batching.* 64");
    }

    private void onPostgres(String work, Case ours, double target, String setUps) {
        String[] peers = Stream.of("Bucket4j advisory locks", "Bucket4j select for update")
                .flatMap(locks -> Stream.of(locks, locks + ", batching"))
                .flatMap(peer -> Stream.of(peer + ", pool of 16", peer + ", pool of 64"))
                .filter(peer -> peer.matches(setUps))
                .toArray(String[]::new);
        add(work, ours, target, peers);
    }

    private void memcached() {
        Case many = store("memcached").on(64);
        add("Memcached, 1,000 keys, 64 threads", many, 2, "gets and cas");
        add("Memcached, 1 key, 64 threads", many.with("keys", 1), 2, "gets and cas");
    }

    private static Case store(String name) {
        return Case.of(StoreBenchmark.class).with("store", name);
    }

    private void plans() {
        Case keyed = Case.of(KeyedBenchmark.class);
        Case redis = store("redis");
        String slots = AMPLE + ",10000 concurrent";
        againstPlain("a LimitResolver", keyed.with("use", Use.RESOLVE), keyed);
        againstPlain("warn-at", keyed.with("settings", "warn-at=80%"), keyed);
        Case many = keyed.with("keys", 10_000);
        rows.add(new Row("Plans, 10,000 distinct limits", many.with("use", Use.RESOLVE_DISTINCT), List.of(many), 0.6));
        rows.add(new Row("Plans, reserve and settle", keyed.with("use", Use.RESERVE), List.of(keyed), 0.4));
        againstPlain("the same with a slot", keyed.with("use", Use.RESERVE).with("limit", slots), keyed);
        againstPlain("Redis, reserve and settle", redis.with("use", Use.RESERVE), redis);
        Case withSlot = redis.with("limit", slots);
        againstPlain("Redis, the same with a slot", withSlot.with("use", Use.RESERVE), redis);
        againstPlain(
                "Redis, the same beside 5,000 slots",
                withSlot.with("use", Use.RESERVE_IN_CROWD).with("keys", 1),
                redis);
    }

    private void againstPlain(String work, Case ours, Case plain) {
        rows.add(new Row("Plans, " + work, ours, List.of(plain), NONE));
    }

    private static String algorithm(String limit) {
        return limit.contains(" ") ? limit.substring(limit.indexOf(' ') + 1) : "token-bucket";
    }

    private void add(String work, Case ours, double target, String... peers) {
        add(work, Metric.THROUGHPUT, ours, target, peers);
    }

    private void add(String work, Metric metric, Case ours, double target, String... peers) {
        rows.add(new Row(work, metric, ours, rivals(ours, peers), target));
    }

    private static List<Case> rivals(Case ours, String... peers) {
        return Arrays.stream(peers).map(ours::by).toList();
    }
}
