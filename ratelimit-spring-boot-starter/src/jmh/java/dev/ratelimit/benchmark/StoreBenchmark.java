package dev.ratelimit.benchmark;

import dev.ratelimit.spring.RateLimited;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.BenchmarkParams;
import org.springframework.boot.logging.LogLevel;
import org.springframework.boot.logging.LoggingSystem;
import org.springframework.context.ConfigurableApplicationContext;
import reactor.core.publisher.Mono;

/** A limiter per key in one Redis, PostgreSQL or Memcached. */
@State(Scope.Benchmark)
public class StoreBenchmark {

    private static final List<String> POLICIES = List.of("api", "tenant", "user");

    @Param("ratelimit")
    public String limiter;

    /** A value of {@code ratelimit.store}. */
    @Param("redis")
    public String store;

    /** Whether the store is behind the {@link Relay}. */
    @Param("false")
    public boolean away;

    /** How many policies a call has to pass: 1 or 3. */
    @Param("1")
    public int policies;

    @Param(Plan.AMPLE)
    public String limit;

    @Param("off")
    public String lease;

    @Param("TRY_ACQUIRE")
    public Use use;

    StoreClient client;

    public static class ThreePolicies {

        @RateLimited(policy = "api", key = "#key")
        @RateLimited(policy = "tenant", key = "#key")
        @RateLimited(policy = "user", key = "#key")
        public boolean call(String key) {
            return true;
        }

        @RateLimited(policy = "api", key = "#key")
        @RateLimited(policy = "tenant", key = "#key")
        @RateLimited(policy = "user", key = "#key")
        public Mono<Boolean> callLater(String key) {
            return Mono.just(true);
        }
    }

    @Setup
    public void connect(KeyStream stream, BenchmarkParams run) throws Exception {
        LoggingSystem.get(getClass().getClassLoader()).setLogLevel(LoggingSystem.ROOT_LOGGER_NAME, LogLevel.ERROR);
        int port = Integer.getInteger(Server.PORT);
        List<String> names = POLICIES.subList(0, policies);
        client = limiter.equals("ratelimit")
                ? ours(port, names, stream.all[0])
                : new StorePeers(limiter, port, limit, names, List.of(stream.all)).on(store);
        if (away && run.getBenchmark().contains("StoreBenchmark") && run.getThreads() == 1) {
            // One client that waits for a network makes too few calls to get them compiled.
            try (Clients clients = new Clients(stream)) {
                clients.startBlocking(16, Executors.defaultThreadFactory(), client);
                Thread.sleep(run.getWarmup().getTime().convertTo(TimeUnit.MILLISECONDS) * 9);
            }
        }
    }

    private StoreClient ours(int port, List<String> names, String firstKey) {
        List<String> properties = new ArrayList<>(List.of(
                Apps.NO_WEB,
                "ratelimit.store=" + store,
                "ratelimit." + store + ".timeout=5s",
                // The slots of an earlier fork outlast it.
                "ratelimit." + store + ".prefix=fork" + ProcessHandle.current().pid()));
        properties.addAll(
                switch (store) {
                    case "redis" -> List.of("spring.data.redis.host=127.0.0.1", "spring.data.redis.port=" + port);
                    case "memcached" -> List.of("ratelimit.memcached.servers=127.0.0.1:" + port);
                    default ->
                        List.of(
                                "ratelimit.jdbc.url=" + StorePeers.jdbcUrl(port),
                                "ratelimit.jdbc.initialize-schema=always");
                });
        for (String name : names) {
            properties.addAll(List.of(Apps.policy(name, "limit=" + limit + ";on-store-failure=deny;lease=" + lease)));
        }
        ConfigurableApplicationContext app = Apps.start(
                policies == 1 ? use.beans() : List.of(ThreePolicies.class), properties.toArray(String[]::new));
        if (policies == 1) {
            return new StoreClient(use.of(app, firstKey), null, () -> checkAndClose(app));
        }
        ThreePolicies bean = app.getBean(ThreePolicies.class);
        return new StoreClient(bean::call, bean::callLater, () -> checkAndClose(app));
    }

    /** The meter exists only for a store in use, so this also fails a run that counted anywhere else. */
    private void checkAndClose(ConfigurableApplicationContext app) {
        try (app) {
            double failures = app.getBean(MeterRegistry.class)
                    .get("ratelimit.store.failures")
                    .tag("store", store)
                    .functionCounter()
                    .count();
            if (failures > 0) {
                throw new IllegalStateException(failures + " decisions were made without the store");
            }
        }
    }

    @TearDown
    public void disconnect() throws Exception {
        client.connection().close();
    }

    @Benchmark
    public boolean run(KeyStream.Cursor keys, Outcomes outcomes) {
        return outcomes.check(client.blocking().test(keys.next()));
    }
}
