package dev.ratelimit.spring.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.RateLimiter;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class MemoryStoreTest {

    private static final long HEAP = 8 << 20;

    private final ManualTimeSource time = new ManualTimeSource(Instant.parse("2027-01-01T00:00:00Z"));
    private MemoryStore store = new MemoryStore(time, HEAP);

    /** Also before each test: while the janitor holds a cache, evictions wait, and sizes are not exact. */
    @BeforeEach
    @AfterEach
    void stopTheJanitor() {
        store.close();
    }

    static Terms terms(long maxKeys, Duration ban) {
        return new Terms("test", maxKeys, ban.toNanos(), false, 0, OnStoreFailure.LOCAL);
    }

    static Limits limits(String text) {
        return Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
    }

    /** Returns how many of some single calls are admitted. */
    static int take(Budgets budgets, String key, Limits limits, int calls) {
        int allowed = 0;
        for (int i = 0; i < calls; i++) {
            allowed += budgets.tryTake(key, limits, 1, budgets.clock().epochNanos()) == 0 ? 1 : 0;
        }
        return allowed;
    }

    private Budgets open(long maxKeys) {
        return store.open(terms(maxKeys, Duration.ZERO));
    }

    @ParameterizedTest
    @EnumSource(Algorithm.class)
    void idleOrRetryingAKeyGetsJustWhatALimiterThatIsNeverEvictedGives(Algorithm algorithm) {
        Limits limits = limits("5/day " + algorithm);
        Budgets budgets = open(0);
        for (int minutes : new int[] {1, 61, 290, 1439, 1441, 3000}) {
            var reference = RateLimiter.of(time, limits.list().get(0));
            for (int step = 0; step < Math.max(6, 3000 / minutes); step++) {
                long expected = IntStream.range(0, 6)
                        .filter(i -> reference.tryAcquire())
                        .count();
                assertThat(take(budgets, "every " + minutes, limits, 6)).isEqualTo(expected);
                time.advance(Duration.ofMinutes(minutes));
                store.tidy();
            }
        }
        assertThat(budgets.evictions()).isZero();
    }

    @ParameterizedTest
    // In a leaky bucket one call exhausts a key, so a flood is the case of too many exhausted keys, below.
    @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "LEAKY_BUCKET")
    void aFloodOfNewKeysIsAdmittedAndFreesNoExhaustedKey(Algorithm algorithm) {
        Limits limits = limits("5/day " + algorithm);
        Budgets budgets = open(100);
        Budgets neighbour = open(100);
        take(neighbour, "quiet", limits, 1);
        IntStream.range(0, 20).forEach(i -> take(budgets, "exhausted" + i, limits, 5));
        for (int i = 0; i < 10_000; i++) {
            assertThat(take(budgets, "new" + i, limits, 1)).isOne();
            assertThat(budgets.keys()).isLessThanOrEqualTo(113);
        }
        assertThat(IntStream.range(0, 20)
                        .map(i -> take(budgets, "exhausted" + i, limits, 1))
                        .sum())
                .isZero();
        assertThat(budgets.evictions()).isEqualTo(10_020 - budgets.keys());
        assertThat(take(neighbour, "quiet", limits, 5)).isEqualTo(4);
    }

    @Test
    void aFloodLeavesTheKeysThatAreInUseThoughTheyAreFarFromSpent() {
        Limits limits = limits("10000/day");
        Budgets budgets = open(100);
        for (int round = 0; round < 1000; round++) {
            for (int i = 0; i < 50; i++) {
                take(budgets, i < 10 ? "regular" + i : round + "-" + i, limits, 1);
            }
        }
        assertThat(IntStream.range(0, 10).mapToObj(i -> budgets.decide("regular" + i, limits, 0, 0, Intent.LOOK)))
                .allSatisfy(
                        verdict -> assertThat(verdict.decision().remaining()).isEqualTo(9000));
    }

    @Test
    void aFloodLiftsNoBanThoughItsKeyHasRefilled() {
        Limits limits = limits("5/s");
        Budgets budgets = store.open(terms(10, Duration.ofHours(1)));
        take(budgets, "banned", limits, 6);
        time.advance(Duration.ofMinutes(59));
        store.tidy();
        IntStream.range(0, 1000).forEach(i -> take(budgets, "new" + i, limits, 1));
        assertThat(take(budgets, "banned", limits, 1)).isZero();
        time.advance(Duration.ofMinutes(1));
        assertThat(take(budgets, "banned", limits, 1)).isOne();
    }

    @Test
    void exhaustedKeysAreAllKeptUpToMaxKeysAndCountedWhenDroppedPastIt() {
        Limits limits = limits("1/day");
        Budgets budgets = open(200);
        IntStream.range(0, 200).forEach(i -> take(budgets, "key" + i, limits, 1));
        assertThat(budgets.evictions()).isZero();
        IntStream.range(200, 5000).forEach(i -> take(budgets, "key" + i, limits, 1));
        assertThat(budgets.keys()).isBetween(200L, 226L);
        assertThat(budgets.evictions()).isEqualTo(5000 - budgets.keys());
    }

    @Test
    void aNewClientIsStillLimitedInACacheFullOfExhaustedKeys() {
        Limits limits = limits("5/day");
        Budgets budgets = open(100);
        IntStream.range(0, 1000).forEach(i -> take(budgets, "key" + i, limits, 5));
        assertThat(take(budgets, "newcomer", limits, 50)).isEqualTo(5);
    }

    @Test
    void aResetReachesKeysThatWereCrowdedOut() {
        Limits limits = limits("4/day");
        Budgets budgets = open(10);
        IntStream.range(0, 8).forEach(i -> take(budgets, "key" + i, limits, 4));
        IntStream.range(0, 500).forEach(i -> take(budgets, "new" + i, limits, 1));
        IntStream.range(0, 4).forEach(i -> budgets.reset("key" + i));
        assertThat(IntStream.range(0, 8)
                        .map(i -> take(budgets, "key" + i, limits, 1))
                        .sum())
                .isEqualTo(4);
        budgets.resetAll();
        assertThat(budgets.keys()).isZero();
    }

    @Test
    void recoveredKeysLeaveWithoutTrafficAndAreNotEvictions() {
        store = new MemoryStore(time, HEAP);
        Limits limits = limits("1/min");
        Budgets budgets = open(0);
        IntStream.range(0, 500).forEach(i -> take(budgets, "key" + i, limits, 1));
        assertThat(budgets.keys()).isEqualTo(500);
        time.advance(Duration.ofMinutes(3));
        await().atMost(Duration.ofSeconds(30)).until(() -> budgets.keys() == 0);
        assertThat(budgets.evictions()).isZero();
    }

    @Test
    void lookingAtAKeyOrBlockingItStoresNothing() {
        Budgets budgets = open(0);
        budgets.decide("curious", limits("5/day"), 1, 0, Intent.LOOK);
        take(budgets, "blocked", limits("0/s"), 1);
        assertThat(budgets.keys()).isZero();
    }

    @Test
    void longKeysStayDistinctAndAreNotKept() {
        Limits limits = limits("1/day");
        Budgets budgets = open(0);
        String key = "x".repeat(4096) + 1;
        assertThat(take(budgets, key, limits, 2) + take(budgets, "x".repeat(4096) + 2, limits, 2))
                .isEqualTo(2);
        assertThat(budgets.find(Fingerprint.of(key))).hasSizeLessThan(64);
        budgets.reset(key);
        assertThat(take(budgets, key, limits, 2)).isOne();
    }

    @ParameterizedTest
    @CsvSource({
        "5/day, 1, 8, 14000",
        "1/day, 1, 58, 14000",
        "1/day, 1, 4096, 12000",
        "'5/s, 9/h sliding-counter, 9/day fixed-window', 3, 8, 12000",
        "100/day sliding-window, 32, 8, 5000",
        "2000/day sliding-window, 1025, 8, 160"
    })
    void policiesWithoutMaxKeysTogetherFillButFitTheirShareOfTheHeap(String limit, int calls, int keyLength, int keys) {
        // What earlier tests left must be gone by now, or its release would count as the store's.
        usedHeap();
        flood(List.of(open(0), open(0)), limits(limit), calls, "é☃".repeat(keyLength / 2), keys);
        long withStore = usedHeap();
        store = new MemoryStore(time, HEAP);
        assertThat(withStore - usedHeap()).isBetween(HEAP / 3, HEAP);
    }

    private void flood(List<Budgets> policies, Limits limits, int calls, String prefix, int keys) {
        store.tidy();
        for (Budgets budgets : policies) {
            IntStream.range(0, keys).forEach(i -> take(budgets, prefix + i, limits, calls));
            assertThat(budgets.evictions()).isPositive();
        }
    }

    private static long usedHeap() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
