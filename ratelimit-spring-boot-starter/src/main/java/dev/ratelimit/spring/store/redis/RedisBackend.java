package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.shared.Backend;
import dev.ratelimit.spring.store.shared.NotRunException;
import dev.ratelimit.spring.store.shared.OverridesLife;
import dev.ratelimit.spring.support.LogOnce;
import io.lettuce.core.ScanArgs;
import io.lettuce.core.ScanCursor;
import io.lettuce.core.ScriptOutputType;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Runs calls in Redis, as one Lua script for each batch. */
final class RedisBackend implements Backend {

    private static final Script OVERRIDE = new Script(Script.read("override"), ScriptOutputType.VALUE);
    private static final Pattern EVICTED_KEYS = Pattern.compile("^evicted_keys:(\\d+)", Pattern.MULTILINE);
    private static final int SCAN_PAGE = 1000;

    final KeyNames names;
    final Connection connection;

    private final Script script;
    private final ScriptCodec codec;
    private final TimeSource time;
    private final LogOnce newSettingsFailed = new LogOnce();

    private final OverridesLife overridesLife = new OverridesLife();

    /**
     * Creates the back end, which is not connected yet.
     *
     * @param application says where Redis is and how to log in; its own connections are left alone
     */
    RedisBackend(RedisConnectionFactory application, String prefix, Duration timeout, TimeSource time, String source) {
        this.time = time;
        this.names = new KeyNames(prefix);
        this.script = new Script(source, ScriptOutputType.VALUE);
        this.codec = new ScriptCodec(time, timeout);
        this.connection = new Connection(application, new Probe(names, script, codec), timeout);
    }

    static String source() {
        return Script.read(
                "prelude",
                "bucket",
                "fixed-window",
                "sliding-counter",
                "corrections",
                "sliding-window",
                "holds",
                "state",
                "key",
                "standing",
                "charge",
                "batch");
    }

    @Override
    public String name() {
        return "Redis";
    }

    @Override
    public boolean keepsOrder() {
        return true;
    }

    /** With shards each key goes alone: while a slot moves, a node turns away a script that names two of its keys. */
    @Override
    public String shardOf(@Nullable Operation operation) {
        return operation != null && connection.isSharded() ? names.of(operation) : names.overrides();
    }

    @Override
    public String nodeOf(String shard) {
        Link link = connection.link();
        return link == null ? "" : link.nodeOf(shard);
    }

    @Override
    public long clockOffset() {
        return codec.clockOffset();
    }

    @Override
    public CompletableFuture<List<List<Result>>> send(String shard, List<Call> calls, BooleanSupplier again) {
        ScriptCodec.Batch batch = codec.encode(calls, names);
        return connection
                .<byte[]>send(redis -> script.run(redis, batch.keys(), again, batch.arguments()))
                .thenCompose(reply -> {
                    List<List<Result>> results = codec.decode(calls, batch, reply);
                    if (results != null) {
                        return CompletableFuture.completedFuture(results);
                    }
                    return again.getAsBoolean()
                            ? send(shard, calls, again)
                            : CompletableFuture.failedFuture(NotRunException.outage());
                });
    }

    @Override
    public Supplier<CompletableFuture<Boolean>> deletion(String policy) {
        ScanArgs keys = ScanArgs.Builder.limit(SCAN_PAGE).match(names.allOf(policy));
        AtomicReference<ScanCursor> cursor = new AtomicReference<>(ScanCursor.INITIAL);
        return () -> connection.send(redis -> redis.scan(cursor.get(), keys)).thenCompose(page -> {
            cursor.set(page);
            // One at a time, as they may lie in different shards.
            var deleted = page.getKeys().stream().map(key -> connection.send(redis -> redis.unlink(key)));
            return CompletableFuture.allOf(deleted.toArray(CompletableFuture<?>[]::new))
                    .thenApply(done -> !page.isFinished());
        });
    }

    @Override
    public CompletableFuture<Map<String, String>> overrides() {
        byte[] key = names.overrides().getBytes(UTF_8);
        return connection.send(redis -> redis.hgetall(key)).thenApply(fields -> {
            if (!fields.isEmpty() && overridesLife.takeRenewal(time.epochNanos())) {
                var unused = connection.send(redis -> redis.expire(key, OverridesLife.LENGTH));
            }
            Map<String, String> values = new HashMap<>();
            fields.forEach((name, value) -> values.put(new String(name, UTF_8), new String(value, UTF_8)));
            return values;
        });
    }

    @Override
    public CompletableFuture<?> setOverride(String name, @Nullable String value) {
        byte[][] key = {names.overrides().getBytes(UTF_8)};
        byte[][] arguments = Stream.concat(
                        Stream.of(String.valueOf(OverridesLife.LENGTH.toSeconds()), name), Stream.ofNullable(value))
                .map(text -> text.getBytes(UTF_8))
                .toArray(byte[][]::new);
        return connection.send(redis -> OVERRIDE.run(redis, key, () -> true, arguments));
    }

    @Override
    public Map<String, Long> evictedKeys() {
        Link link = connection.link();
        Map<String, Long> counts = new ConcurrentHashMap<>();
        if (link != null) {
            var answers = link.primaries().entrySet().stream()
                    .map(node -> node.getValue()
                            .thenCompose(redis -> redis.info("stats"))
                            .thenAccept(stats -> EVICTED_KEYS
                                    .matcher(stats)
                                    .results()
                                    .forEach(match -> counts.put(node.getKey(), Long.valueOf(match.group(1))))));
            CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new))
                    .orTimeout(connection.connectTimeout.toNanos(), TimeUnit.NANOSECONDS)
                    .exceptionally(deniedOrSilent -> null)
                    .join();
        }
        return Map.copyOf(counts);
    }

    @Override
    public void connect(String shard, Duration limit) {
        connection.connect(shard, limit);
    }

    @Override
    public void followSettings() {
        if (connection.hasOutdatedSettings()) {
            try {
                connection.connect(names.overrides(), connection.connectTimeout);
            } catch (RuntimeException e) {
                newSettingsFailed.log(
                        "The application's new Redis settings do not work yet, so rate limits keep their old "
                                + "connection: " + Errors.messageOf(e),
                        null);
            }
        }
    }

    @Override
    public void close() {
        connection.close();
    }
}
