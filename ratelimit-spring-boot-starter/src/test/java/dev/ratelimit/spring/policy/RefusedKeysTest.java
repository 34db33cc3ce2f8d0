package dev.ratelimit.spring.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.policy.RefusedKeys.Entry;
import dev.ratelimit.spring.store.Fingerprint;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RefusedKeysTest {

    private static final long MINUTE = TimeUnit.MINUTES.toNanos(1);
    private static final Tier TIER = Tier.byDefault(Limits.NONE);

    private final RefusedKeys keys = new RefusedKeys();

    private void refuse(String key, int times, long now) {
        for (int i = 0; i < times; i++) {
            keys.record(key, false, TIER, now, MINUTE, true);
        }
    }

    @Test
    void keysRefusedTwiceOutlastAFloodOfKeysRefusedOnce() {
        IntStream.range(0, 100).forEach(i -> refuse("regular" + i, 2, 0));

        IntStream.range(0, 100_000).forEach(i -> refuse("stranger" + i, 1, 0));

        assertThat(keys.recent(0)).hasSize(2048);
        assertThat(keys.recent(0).subList(0, 100))
                .allMatch(entry -> entry.key().startsWith("regular") && entry.rejected() == 2);
    }

    @Test
    void aKeyThatStartsDuringAFloodReachesTheTop() {
        for (int i = 0; i < 100_000; i++) {
            refuse("stranger" + i, 1, 0);
            refuse("regular", i >= 50_000 && i % 500 == 0 ? 1 : 0, 0);
        }

        assertThat(keys.recent(0).get(0)).isEqualTo(new Entry("regular", false, TIER, 100));
    }

    @Test
    void aRefusalCountsForFiveToTenMinutes() {
        refuse("early", 50, 0);
        refuse("steady", 1, 0);
        refuse("steady", 2, 7 * MINUTE);

        assertThat(keys.recent(9 * MINUTE))
                .extracting(Entry::key, Entry::rejected)
                .containsExactly(tuple("early", 50L), tuple("steady", 3L));
        assertThat(keys.recent(10 * MINUTE))
                .extracting(Entry::key, Entry::rejected)
                .containsExactly(tuple("steady", 2L));
        assertThat(keys.recent(15 * MINUTE)).isEmpty();
    }

    @Test
    void yesterdaysHeavyKeysMakeRoomForTodays() {
        IntStream.range(0, 10_000).forEach(i -> refuse("old" + i, 9, 0));

        IntStream.range(0, 100).forEach(i -> refuse("new" + i, 1, 10 * MINUTE));

        assertThat(keys.recent(10 * MINUTE)).hasSize(100);
    }

    @Test
    void aLongKeyIsKeptAsItsFingerprint() {
        String key = "k".repeat(4096);

        refuse(key, 1, 0);

        assertThat(keys.recent(0)).extracting(Entry::key).containsExactly(Fingerprint.of(key));
    }

    @Test
    void aKeyThatOnceCameAsASecretStaysOne() {
        refuse("token", 1, 0);
        keys.record("token", true, TIER, 0, MINUTE, true);
        refuse("token", 1, 0);

        assertThat(keys.recent(0)).extracting(Entry::shown).containsExactly(Fingerprint.of("token"));
    }

    @Test
    void threadsRefusedTogetherLoseNoCountAndStartOnce() {
        long starts = IntStream.range(0, 80_000)
                .parallel()
                .filter(i -> keys.record("key" + i % 100, false, TIER, 0, MINUTE, true))
                .count();

        assertThat(starts).isEqualTo(100);
        assertThat(keys.recent(0)).hasSize(100).allMatch(entry -> entry.rejected() == 800);
    }
}
