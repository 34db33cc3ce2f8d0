package dev.ratelimit.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.spotify.folsom.GetResult;
import com.spotify.folsom.MemcacheClient;
import com.spotify.folsom.MemcacheClientBuilder;
import com.spotify.folsom.MemcacheStatus;
import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.Limit;
import io.github.bucket4j.Bucket;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.AsyncBucketProxy;
import io.github.bucket4j.distributed.ExpirationAfterWriteStrategy;
import io.github.bucket4j.distributed.proxy.ProxyManager;
import io.github.bucket4j.distributed.proxy.optimization.Optimization;
import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import io.github.bucket4j.postgresql.Bucket4jPostgreSQL;
import io.github.bucket4j.redis.lettuce.Bucket4jLettuce;
import io.lettuce.core.RedisClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.redisson.Redisson;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.jdbc.core.JdbcTemplate;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * The other ways to count in a store. Each gets its per-key objects made in advance, and asks a call's policies in turn.
 *
 * @param name the peer and its set-up, as {@link Plan} spells them
 */
record StorePeers(String name, int port, String limit, List<String> policies, List<String> keys) {

    static final String ROUND_TRIP = "a bare round trip";

    /** One key under one policy. */
    private record Counter(BooleanSupplier take, @Nullable Supplier<CompletionStage<Boolean>> takeLater) {}

    static String jdbcUrl(int port) {
        return "jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=postgres";
    }

    StoreClient on(String store) throws Exception {
        return switch (store) {
            case "jdbc" -> bucket4jOnPostgres();
            case "memcached" -> casLoop();
            default -> name.equals(ROUND_TRIP) ? ping() : name.equals("Redisson") ? redisson() : bucket4jOnRedis();
        };
    }

    private StoreClient bucket4jOnRedis() {
        RedisClient client = RedisClient.create("redis://127.0.0.1:" + port);
        var proxies = Bucket4jLettuce.casBasedBuilder(client)
                .expirationAfterWrite(
                        ExpirationAfterWriteStrategy.basedOnTimeForRefillingBucketUpToMax(Duration.ofSeconds(10)))
                .build();
        return perKey(key -> bucket(proxies, key.getBytes(UTF_8)), client::shutdown);
    }

    /** Its rows have numbers as keys and never expire, which is the least work that it can do. */
    private StoreClient bucket4jOnPostgres() {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(jdbcUrl(port));
        pool.setMaximumPoolSize(Integer.parseInt(name.substring(name.lastIndexOf(' ') + 1)));
        new JdbcTemplate(pool).execute("CREATE TABLE IF NOT EXISTS bucket (id BIGINT PRIMARY KEY, state BYTEA)");
        ProxyManager<Long> proxies = name.contains("advisory")
                ? Bucket4jPostgreSQL.advisoryLockBasedBuilder(pool).build()
                : Bucket4jPostgreSQL.selectForUpdateBasedBuilder(pool).build();
        AtomicLong ids = new AtomicLong();
        return perKey(key -> bucket(proxies, ids.incrementAndGet()), pool);
    }

    private <K> Counter bucket(ProxyManager<K> proxies, K key) {
        var configuration = BucketConfiguration.builder()
                .addLimit(Buckets.bandwidths(limit).get(0))
                .build();
        Optimization optimization = name.contains("batching") ? Optimizations.batching() : Optimization.NONE_OPTIMIZED;
        Bucket bucket = proxies.builder().withOptimization(optimization).build(key, () -> configuration);
        if (!proxies.isAsyncModeSupported()) {
            return new Counter(() -> bucket.tryConsume(1), null);
        }
        AsyncBucketProxy async = proxies.asAsync()
                .builder()
                .withOptimization(optimization)
                .build(key, () -> CompletableFuture.completedFuture(configuration));
        return new Counter(() -> bucket.tryConsume(1), () -> async.tryConsume(1));
    }

    private StoreClient redisson() {
        Config config = new Config();
        // A connection carries one call at a time, and the default of 64 would hold a crowd back.
        config.useSingleServer().setAddress("redis://127.0.0.1:" + port).setConnectionPoolSize(256);
        RedissonClient client = Redisson.create(config);
        Limit parsed = Limit.parse(limit);
        return perKey(
                key -> {
                    RRateLimiter rate = client.getRateLimiter(key);
                    rate.setRate(RateType.OVERALL, parsed.permits(), parsed.period());
                    return new Counter(rate::tryAcquire, rate::tryAcquireAsync);
                },
                client::shutdown);
    }

    /** The least that a limiter on Memcached does: it reads a count, and writes it back unless another was first. */
    private StoreClient casLoop() throws Exception {
        MemcacheClient<byte[]> client = MemcacheClientBuilder.newByteArrayClient()
                .withAddress("127.0.0.1", port)
                .withReplyExecutor(null)
                .connectAscii();
        client.awaitConnected(10, TimeUnit.SECONDS);
        return perKey(key -> new Counter(() -> increment(client, key), null), client::shutdown);
    }

    private static boolean increment(MemcacheClient<byte[]> client, String key) {
        while (true) {
            GetResult<byte[]> read = client.casGet(key).toCompletableFuture().join();
            long count = read == null ? 0 : ByteBuffer.wrap(read.getValue()).getLong();
            byte[] next = ByteBuffer.allocate(Long.BYTES).putLong(count + 1).array();
            var written = read == null ? client.add(key, next, 60) : client.set(key, next, 60, read.getCas());
            if (written.toCompletableFuture().join() == MemcacheStatus.OK) {
                return true;
            }
        }
    }

    /** A PING on a plain socket, which is what the network alone costs. */
    private StoreClient ping() throws IOException {
        Socket socket = new Socket(InetAddress.getLoopbackAddress(), port);
        socket.setTcpNoDelay(true);
        return new StoreClient(key -> ping(socket), null, socket);
    }

    private static synchronized boolean ping(Socket socket) {
        try {
            socket.getOutputStream().write("PING\r\n".getBytes(UTF_8));
            return new String(socket.getInputStream().readNBytes(7), UTF_8).equals("+PONG\r\n");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Each key is used once here, because Bucket4j's batching fails when several calls meet a bucket that is new. */
    private StoreClient perKey(Function<String, Counter> create, AutoCloseable connection) {
        Map<String, Counter> counters = Flux.fromIterable(keys)
                .parallel(16)
                .runOn(Schedulers.boundedElastic())
                .map(key -> {
                    Counter all = policies.stream()
                            .map(policy -> create.apply(policy + ":" + key))
                            .reduce(StorePeers::inTurn)
                            .orElseThrow();
                    var unused = all.take.getAsBoolean();
                    return Map.entry(key, all);
                })
                .sequential()
                .collectMap(Map.Entry::getKey, Map.Entry::getValue)
                .block();
        return new StoreClient(
                key -> counters.get(key).take.getAsBoolean(),
                key -> Mono.fromCompletionStage(counters.get(key).takeLater),
                connection);
    }

    /** The second is spared a call that the first refuses, as it is under our policies. */
    private static Counter inTurn(Counter first, Counter second) {
        return new Counter(
                () -> first.take.getAsBoolean() && second.take.getAsBoolean(),
                () -> first.takeLater
                        .get()
                        .thenCompose(
                                taken -> taken ? second.takeLater.get() : CompletableFuture.completedFuture(false)));
    }
}
