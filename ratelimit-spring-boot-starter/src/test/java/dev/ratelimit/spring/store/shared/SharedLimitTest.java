package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.queue;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Two instances on one store, which runs on its real clock. One instance's clock is ten minutes fast. */
@ParameterizedClass
@EnumSource(StoreKind.class)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class SharedLimitTest {

    private final Instances instances = new Instances();

    @Parameter
    StoreKind kind;

    private StoreFixture fixture;
    private Instance punctual;
    private Instance fast;
    private StoreOptions options;
    private Keyspace one;
    private Keyspace other;

    @BeforeParameterizedClassInvocation
    void start() {
        fixture = instances.own(kind.open());
        punctual = instance("app", Duration.ZERO);
        fast = instance("app", Duration.ofMinutes(10));
    }

    @AfterParameterizedClassInvocation
    void stop() throws Exception {
        instances.close();
    }

    @BeforeEach
    void open() {
        options = options();
        one = punctual.open(options);
        other = fast.open(options);
    }

    private Instance instance(String prefix, Duration clockError) {
        TimeSource clock = () -> TimeSource.system().epochNanos() + clockError.toNanos();
        return instances.on(kind.connect(fixture.address(), prefix, AMPLE, clock), AMPLE, clock);
    }

    @ParameterizedTest
    @EnumSource
    void sixtyFourThreadsOnTwoInstancesGetExactlyTheLimit(Algorithm algorithm) {
        Limits limits = limits("200/300d " + algorithm);
        long maxWait =
                algorithm == Algorithm.LEAKY_BUCKET ? Duration.ofDays(299).toNanos() : 0;

        long granted = successes(
                64,
                10,
                thread -> queue(thread % 2 == 0 ? one : other, "key", limits, maxWait)
                        .decision()
                        .allowed());

        assertThat(granted).isEqualTo(200);
    }

    @Test
    void instancesWithOldAndNewLimitsDoNotResetEachOther() {
        Limits old = limits("100/day");
        take(one, "key", old, 10);

        assertThat(allows(other, "key", limits("5/day"))).isFalse();
        assertThat(remaining(other, "key", limits("200/day"))).isEqualTo(190);
        for (int i = 0; i < 5; i++) {
            take(other, "key", limits("200/day"));
            take(other, "key", limits("100/day sliding-window"));
            take(one, "key", old);
        }
        assertThat(remaining(one, "key", old)).isEqualTo(80);
        assertThat(remaining(other, "key", limits("100/day sliding-window"))).isEqualTo(95);
    }

    @Test
    void aVeryFastLeakyBucketPassesAWholeBatch() {
        Limits limits = limits("1000000000/s leaky-bucket");

        assertThat(successes(32, 20, thread -> allows(one, "key", limits))).isEqualTo(640);
    }

    @Test
    void aLeaseFromALeakyBucketTakesNoTurnFromItsOwnBatch() {
        Keyspace leasing = punctual.open(options(Duration.ZERO, false, 1000, OnStoreFailure.DENY));
        Limits limits = limits("1000000000/s leaky-bucket");

        assertThat(successes(32, 5000, thread -> allows(leasing, "key", limits)))
                .isEqualTo(160_000);
    }

    @Test
    void anInterruptedThreadStillGetsItsAnswerAndStaysInterrupted() {
        Thread.currentThread().interrupt();

        boolean allowed = allows(one, "key", limits("1/day"));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(allowed).isTrue();
    }

    @Test
    void applicationsKeepApartWhateverTheirPrefixes() {
        Limits limits = limits("1/day");
        take(one, "key", limits);
        Keyspace nested = instance("app:v1:" + options.policy(), Duration.ZERO).open(options);
        Keyspace wildcard = instance("a*[{p}]?%_ é", Duration.ZERO).open(options);
        assertThat(allows(nested, "key", limits)).isTrue();
        assertThat(allows(wildcard, "key", limits)).isTrue();

        wildcard.resetAll();
        assertThat(List.of(one, nested, wildcard))
                .map(app -> remaining(app, "key", limits))
                .containsExactly(0L, 0L, 1L);
        one.resetAll();
        assertThat(List.of(one, nested))
                .map(app -> remaining(app, "key", limits))
                .containsExactly(1L, 0L);
    }

    @Test
    void liveChangesReachOtherInstances() {
        punctual.shared.setOverride("api/premium", "20/min, \"é\"");

        assertThat(fast.shared.overrides()).isEqualTo(Map.of("api/premium", "20/min, \"é\""));
        fast.shared.setOverride("api/premium", null);
        assertThat(punctual.shared.overrides()).isEmpty();
    }

    @Test
    void aKeyIsStoredAsItsDigest() {
        take(one, "sk_live_4f9a1c", limits("1/day"));

        assertThat(fixture.names())
                .anyMatch(name -> name.endsWith(Fingerprint.of("sk_live_4f9a1c")))
                .noneMatch(name -> name.contains("sk_live"));
    }
}
