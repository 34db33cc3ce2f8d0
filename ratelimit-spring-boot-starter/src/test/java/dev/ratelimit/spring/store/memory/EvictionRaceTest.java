package dev.ratelimit.spring.store.memory;

import static dev.ratelimit.spring.store.memory.MemoryStoreTest.decide;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.limits;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.options;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.take;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.store.Keyspace;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A key that is evicted while it is being decided must never end up with two budgets. Longer with -Dstress. */
class EvictionRaceTest {

    private static final int SCALE = System.getProperty("stress") == null ? 1 : 100;
    private static final int THREADS = 4;
    private static final int KEYS = 8;

    private final ManualTimeSource time = new ManualTimeSource(Instant.EPOCH);
    private final HeapBound bound = new HeapBound(1 << 20);
    private final MemoryStore store = new MemoryStore(time, bound);
    private final ExecutorService pool = Executors.newFixedThreadPool(THREADS);

    @AfterEach
    void close() {
        pool.shutdownNow();
        bound.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "sliding-window"})
    void keysThatAreCrowdedOutAgainAndAgainGetExactlyTheirLimit(String algorithm) throws Exception {
        Limits limits = limits("400/day " + algorithm);
        AtomicInteger strangers = new AtomicInteger();
        for (int round = 0; round < 20 * SCALE; round++) {
            Keyspace keyspace = store.open(options(KEYS, Duration.ZERO));
            IntStream.range(0, KEYS).forEach(key -> take(keyspace, "key" + key, limits, 200));
            int allowed = together(() -> {
                int own = 0;
                for (int i = 0; i < 100 * KEYS; i++) {
                    own += take(keyspace, "key" + i % KEYS, limits, 1);
                    take(keyspace, "stranger" + strangers.incrementAndGet(), limits, 1);
                }
                return own;
            });
            assertThat(allowed).isEqualTo(200 * KEYS);
            assertThat(keyspace.evictions()).isPositive();
        }
    }

    @Test
    void keysThatExpireAsTheyReturnGetExactlyTheirLimit() throws Exception {
        Limits limits = limits("3/min");
        Keyspace keyspace = store.open(options(0, Duration.ZERO));
        for (int round = 0; round < 3000 * SCALE; round++) {
            time.advance(Duration.ofMinutes(5));
            int allowed = together(() -> {
                int own = 0;
                for (int key = 0; key < KEYS; key++) {
                    own += decide(keyspace, "key" + key, limits).allowed() ? 1 : 0;
                    bound.tidy();
                }
                return own;
            });
            assertThat(allowed).isEqualTo(3 * KEYS);
        }
    }

    private int together(Callable<Integer> work) throws Exception {
        int sum = 0;
        for (Future<Integer> result : pool.invokeAll(Collections.nCopies(THREADS, work))) {
            sum += result.get();
        }
        return sum;
    }
}
