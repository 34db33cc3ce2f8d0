package dev.ratelimit.spring.store.shared;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.MemoryStore;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.awaitility.core.ConditionFactory;

/** Stores that stand for the instances of an application, and the words that tests of them share. */
public class Instances implements AutoCloseable {

    /** For tests that are not about outages, so that a busy machine does not cause one. */
    public static final Duration AMPLE = Duration.ofSeconds(30);

    private final List<AutoCloseable> opened = new ArrayList<>();

    public Instance on(Backend backend, Duration timeout, TimeSource time) {
        return own(new Instance(backend, timeout, newHeap(), time));
    }

    public Instance on(StoreKind kind, String address, Duration timeout) {
        TimeSource time = TimeSource.system();
        return on(kind.connect(address, StoreFixture.PREFIX, timeout, time), timeout, time);
    }

    public MemoryStore memory(TimeSource time) {
        return new MemoryStore(time, newHeap());
    }

    public HeapBound newHeap() {
        return own(new HeapBound(64 << 20));
    }

    public <T extends AutoCloseable> T own(T resource) {
        opened.add(0, resource);
        return resource;
    }

    /** Returns the options of a new policy that denies in an outage, so that whatever it grants came from the store. */
    public static StoreOptions options() {
        return options(Duration.ZERO, false, 0, OnStoreFailure.DENY);
    }

    public static StoreOptions options(Duration ban, boolean hasHolds, long lease, OnStoreFailure onFailure) {
        return new StoreOptions(
                "p" + UUID.randomUUID(),
                0,
                ban.toNanos() == 0 ? List.of() : List.of(ban.toNanos()),
                0,
                hasHolds,
                lease,
                onFailure);
    }

    public static Limits limits(String text) {
        return Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
    }

    /** Runs attempts on many threads, each passing its own number, and returns how many succeeded. */
    public static long successes(int threads, int attemptsEach, IntPredicate attempt) {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        try {
            List<CompletableFuture<Long>> counts = IntStream.range(0, threads)
                    .mapToObj(thread -> CompletableFuture.supplyAsync(
                            () -> IntStream.range(0, attemptsEach)
                                    .filter(unused -> attempt.test(thread))
                                    .count(),
                            pool))
                    .toList();
            return counts.stream().mapToLong(CompletableFuture::join).sum();
        } finally {
            pool.shutdown();
        }
    }

    /** A client learns of a closed connection by itself, and shows that to nobody. */
    public static void letDisconnectArrive() {
        await().pollDelay(Duration.ofMillis(500)).until(() -> true);
    }

    public static ConditionFactory eventually() {
        return await().pollInSameThread().pollInterval(Duration.ofMillis(20)).atMost(Duration.ofSeconds(60));
    }

    @Override
    public void close() throws Exception {
        for (AutoCloseable resource : opened) {
            resource.close();
        }
        opened.clear();
    }
}
