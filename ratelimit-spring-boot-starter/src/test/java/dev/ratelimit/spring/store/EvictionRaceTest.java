package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.MemoryStoreTest.limits;
import static dev.ratelimit.spring.store.MemoryStoreTest.take;
import static dev.ratelimit.spring.store.MemoryStoreTest.terms;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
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
    private final MemoryStore store = new MemoryStore(time, 1 << 20);
    private final ExecutorService pool = Executors.newFixedThreadPool(THREADS);

    @AfterEach
    void close() {
        pool.shutdownNow();
        store.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "sliding-window"})
    void keysThatAreCrowdedOutAgainAndAgainGetExactlyTheirLimit(String algorithm) throws Exception {
        Limits limits = limits("400/day " + algorithm);
        AtomicInteger strangers = new AtomicInteger();
        for (int round = 0; round < 20 * SCALE; round++) {
            Budgets budgets = store.open(terms(KEYS, Duration.ZERO));
            IntStream.range(0, KEYS).forEach(key -> take(budgets, "key" + key, limits, 200));
            int allowed = together(() -> {
                int own = 0;
                for (int i = 0; i < 100 * KEYS; i++) {
                    own += take(budgets, "key" + i % KEYS, limits, 1);
                    take(budgets, "stranger" + strangers.incrementAndGet(), limits, 1);
                }
                return own;
            });
            assertThat(allowed).isEqualTo(200 * KEYS);
            assertThat(budgets.evictions()).isPositive();
        }
    }

    @Test
    void keysThatExpireAsTheyReturnGetExactlyTheirLimit() throws Exception {
        Limits limits = limits("3/min");
        Budgets budgets = store.open(terms(0, Duration.ZERO));
        for (int round = 0; round < 3000 * SCALE; round++) {
            time.advance(Duration.ofMinutes(5));
            int allowed = together(() -> {
                int own = 0;
                for (int key = 0; key < KEYS; key++) {
                    own += budgets.decide("key" + key, limits, 1, 0, Intent.TAKE)
                                    .decision()
                                    .allowed()
                            ? 1
                            : 0;
                    store.tidy();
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
