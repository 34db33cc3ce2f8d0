package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.engine.RefusedKeys.Entry;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.memory.HeapBound;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RefusedKeysTest {

    private static final long MINUTE = TimeUnit.MINUTES.toNanos(1);
    private static final Tier TIER = Tier.byDefault(Limits.NONE);

    private static final long BOUND = 1 << 20;

    private final ManualTimeSource time = new ManualTimeSource(Instant.EPOCH);
    private final HeapBound bound = new HeapBound(BOUND);
    private final RefusedKeys keys = new RefusedKeys(bound, time, TIER);

    /** While the janitor holds a cache, evictions wait, and sizes are not exact. */
    @BeforeEach
    void stopTheJanitor() {
        bound.close();
    }

    private List<Entry> recent(long now) {
        time.advance(Duration.ofNanos(now - time.epochNanos()));
        return keys.top(Integer.MAX_VALUE);
    }

    private void refuse(String key, int times, long now) {
        time.advance(Duration.ofNanos(now - time.epochNanos()));
        for (int i = 0; i < times; i++) {
            keys.record(key, false, TIER, now, MINUTE, true);
        }
    }

    @Test
    void keysRefusedTwiceOutlastAFloodOfKeysRefusedOnce() {
        IntStream.range(0, 100).forEach(i -> refuse("regular" + i, 2, 0));

        IntStream.range(0, 100_000).forEach(i -> refuse("stranger" + i, 1, 0));

        assertThat(recent(0)).hasSizeBetween(2048, (int) BOUND / 300);
        assertThat(recent(0).subList(0, 100))
                .allMatch(entry -> entry.key().startsWith("regular") && entry.rejected() == 2);
    }

    @Test
    void aKeyThatStartsDuringAFloodReachesTheTop() {
        for (int i = 0; i < 100_000; i++) {
            refuse("stranger" + i, 1, 0);
            refuse("regular", i >= 50_000 && i % 500 == 0 ? 1 : 0, 0);
        }

        Entry top = recent(0).get(0);
        assertThat(top.key()).isEqualTo("regular");
        // A full cache takes a key in once it has come more often than the one that it replaces.
        assertThat(top.rejected()).isBetween(90L, 100L);
    }

    @Test
    void aRefusalCountsForFiveToTenMinutes() {
        refuse("early", 50, 0);
        refuse("steady", 1, 0);
        refuse("steady", 2, 7 * MINUTE);

        assertThat(recent(9 * MINUTE))
                .extracting(Entry::key, Entry::rejected)
                .containsExactly(tuple("early", 50L), tuple("steady", 3L));
        assertThat(recent(10 * MINUTE)).extracting(Entry::key, Entry::rejected).containsExactly(tuple("steady", 2L));
        assertThat(recent(15 * MINUTE)).isEmpty();
    }

    @Test
    void aRefusalCountsForFiveToTenMinutesWheneverItsKeyFirstCame() {
        refuse("key", 1, 61 * MINUTE);
        refuse("key", 2, 68 * MINUTE);

        assertThat(recent(70 * MINUTE)).extracting(Entry::rejected).containsExactly(3L);
        assertThat(recent(71 * MINUTE)).extracting(Entry::rejected).containsExactly(2L);
        assertThat(recent(76 * MINUTE)).isEmpty();
    }

    @Test
    void yesterdaysHeavyKeysMakeRoomForTodays() {
        AtomicInteger rounds = new AtomicInteger();
        try (HeapBound swept = new HeapBound(BOUND)) {
            RefusedKeys refused = new RefusedKeys(swept, time, TIER);
            IntStream.range(0, 90_000).forEach(i -> refused.record("old" + i / 9, false, TIER, 0, MINUTE, true));
            time.advance(Duration.ofMinutes(10));

            // The janitor makes the room, so this tries new keys until it has come by.
            await().atMost(Duration.ofSeconds(30)).untilAsserted(() -> {
                String prefix = "new" + rounds.incrementAndGet() + "-";
                IntStream.range(0, 100)
                        .forEach(i -> refused.record(prefix + i, false, TIER, 10 * MINUTE, MINUTE, true));
                assertThat(refused.top(10_000))
                        .filteredOn(entry -> entry.key().startsWith(prefix))
                        .hasSize(100);
            });
        }
    }

    @Test
    void aLongKeyIsKeptAsItsFingerprint() {
        String key = "k".repeat(4096);

        refuse(key, 1, 0);

        assertThat(recent(0)).extracting(Entry::key).containsExactly(Fingerprint.of(key));
    }

    @Test
    void aKeyThatOnceCameAsASecretStaysOne() {
        refuse("token", 1, 0);
        keys.record("token", true, TIER, 0, MINUTE, true);
        refuse("token", 1, 0);

        assertThat(recent(0)).extracting(Entry::shown).containsExactly(Fingerprint.of("token"));
    }

    @Test
    void threadsRefusedTogetherLoseNoCountAndStartOnce() {
        long starts = IntStream.range(0, 80_000)
                .parallel()
                .filter(i -> keys.record("key" + i % 100, false, TIER, 0, MINUTE, true))
                .count();

        assertThat(starts).isEqualTo(100);
        assertThat(recent(0)).hasSize(100).allMatch(entry -> entry.rejected() == 800);
    }

    @Test
    void theTopHasOnlyTheMostRefusedKeys() {
        IntStream.rangeClosed(1, 5).forEach(i -> refuse("key" + i, i, 0));

        assertThat(keys.top(2)).extracting(Entry::key).containsExactly("key5", "key4");
    }

    @Test
    void aKeyIsShownWithTheTierOfItsLastRefusal() {
        Tier other = Tier.byDefault(Limits.NONE);
        refuse("key", 1, 0);

        keys.record("key", false, other, 0, MINUTE, true);

        assertThat(keys.find("key")).contains(new Entry("key", false, other, 2));
        assertThat(keys.top(1)).extracting(Entry::shown).containsExactly("key");
    }
}
