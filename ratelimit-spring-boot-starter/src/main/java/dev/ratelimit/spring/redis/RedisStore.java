package dev.ratelimit.spring.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.policy.InvalidSettingException;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Noticeboard;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.Terms;
import io.lettuce.core.KeyScanCursor;
import io.lettuce.core.ScanArgs;
import io.lettuce.core.ScanCursor;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Keeps usage in Redis, where all instances of an application share it. */
public final class RedisStore implements Store, Noticeboard, AutoCloseable {

    private static final Script NOTICES = new Script(Script.read("notices"), ScriptOutputType.MULTI);

    /** The part of the heap that each of the two caches of answers may take. */
    private static final int HEAP_DIVISOR = 128;

    private static final int SCAN_PAGE = 1000;

    final KeyNames names;
    final RedisStatus status;
    final TimeSource time;
    final Gateway gateway;
    final RecentAnswers recent;
    final Handover handover;

    private final Store local;
    private final Batcher batcher;
    private final List<Leases> allLeases = new CopyOnWriteArrayList<>();

    /**
     * Connects, or starts in an outage if Redis is down.
     *
     * @param application says where Redis is and how to log in; its own connections are left alone
     * @param local counts during outages
     */
    public RedisStore(
            LettuceConnectionFactory application, String prefix, Duration timeout, Store local, RedisStatus status) {
        this(application, prefix, timeout, local, status, TimeSource.system(), Batcher.source());
    }

    RedisStore(
            LettuceConnectionFactory application,
            String prefix,
            Duration timeout,
            Store local,
            RedisStatus status,
            TimeSource time,
            String script) {
        this.names = new KeyNames(prefix);
        this.status = status;
        this.time = time;
        this.local = local;
        long heapBytes = Runtime.getRuntime().maxMemory() / HEAP_DIVISOR;
        this.recent = new RecentAnswers(time, heapBytes);
        this.handover = new Handover(time, heapBytes);
        this.gateway = new Gateway(application, names, timeout, status);
        this.batcher = new Batcher(gateway, script);
        gateway.repeat(this::tidy, Leases.LIFE.dividedBy(2));
        status.inUse.complete(null);
    }

    @Override
    public Budgets open(Terms terms) {
        Ledger ledger = ledger(terms);
        Leases leases = null;
        if (terms.lease() > 1) {
            if (terms.provisional()) {
                throw new InvalidSettingException(
                        "ratelimit.policies." + terms.policy() + ".lease",
                        terms.lease(),
                        "count-only settles each request with Redis, so it cannot spend from a lease. Remove either.");
            }
            leases = new Leases(terms.lease(), ledger, time);
            allLeases.add(leases);
        }
        return new RedisBudgets(
                terms, this, ledger, leases, terms.onFailure() == OnStoreFailure.LOCAL ? local.open(terms) : null);
    }

    Ledger ledger(Terms terms) {
        return new Ledger(terms, batcher, recent, handover, time);
    }

    void tidy() {
        for (Leases leases : allLeases) {
            var unused = leases.expire(time.epochNanos());
        }
        recent.tidy();
        handover.tidy();
    }

    /** For resets, which must neither fail the request that asks for them nor be lost. */
    void nowOrAfterOutage(Runnable reset) {
        try {
            reset.run();
        } catch (OutOfReachException e) {
            status.failures.increment();
            gateway.postpone(() -> nowOrAfterOutage(reset));
        }
    }

    void deleteAll(String policy) {
        ScanArgs keys = ScanArgs.Builder.limit(SCAN_PAGE).match(names.allOf(policy));
        ScanCursor cursor = ScanCursor.INITIAL;
        while (!cursor.isFinished()) {
            ScanCursor from = cursor;
            KeyScanCursor<byte[]> page = call(redis -> redis.scan(from, keys));
            if (!page.getKeys().isEmpty()) {
                call(redis -> redis.unlink(page.getKeys().toArray(byte[][]::new)));
            }
            cursor = page;
        }
    }

    @Override
    public Map<String, String> read() {
        List<byte[]> pairs = notices();
        Map<String, String> values = new HashMap<>();
        for (int i = 0; i < pairs.size(); i += 2) {
            values.put(new String(pairs.get(i), UTF_8), new String(pairs.get(i + 1), UTF_8));
        }
        return values;
    }

    @Override
    public void post(String name, @Nullable String value) {
        notices(value == null ? new String[] {name} : new String[] {name, value});
    }

    private List<byte[]> notices(String... change) {
        byte[][] key = {names.noticeboard().getBytes(UTF_8)};
        byte[][] arguments = Stream.of(change).map(text -> text.getBytes(UTF_8)).toArray(byte[][]::new);
        return call(redis -> NOTICES.run(redis, key, arguments));
    }

    private <T> T call(Function<RedisClusterAsyncCommands<byte[], byte[]>, CompletionStage<T>> command) {
        // A copy, because a timeout cancels what is awaited, and the call itself should still be timed when it ends.
        return gateway.await(
                names.noticeboard(), gateway.send(names.noticeboard(), command).copy());
    }

    @Override
    public void close() {
        try {
            for (Leases leases : allLeases) {
                gateway.await(names.noticeboard(), leases.expire(Long.MAX_VALUE));
            }
        } catch (OutOfReachException e) {
            status.failures.increment();
        } finally {
            gateway.close();
        }
    }
}
