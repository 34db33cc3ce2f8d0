package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limit;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.QuotaWarningEvent;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.engine.Tier;
import dev.ratelimit.spring.store.shared.Housekeeping;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.store.shared.StoreKind;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@link KeyedRateLimiter} promises to those who sell by plan, asked of each store. */
class PlanContractTest {

    @Nested
    class InMemory extends Contract {}

    @Nested
    @ParameterizedClass
    @EnumSource(StoreKind.class)
    class Shared extends Contract {
        @Parameter
        StoreKind kind;

        @BeforeParameterizedClassInvocation
        void start() throws Exception {
            changeTo(kind);
        }

        /** The other stores run the same Java as memory does. */
        @Override
        int histories() {
            return kind == StoreKind.REDIS ? super.histories() : 2;
        }

        private StoppedSharedStore shared() {
            return (StoppedSharedStore) stopped;
        }

        @Test
        void aDeadInstancesSlotsAreFreeWithinThirtySecondsAndALiveOnesStay() {
            StoreOptions options = options(List.of(), 0);
            long stoppedAt = time().epochNanos();
            KeyedRateLimiter dead = limiter(shared().anotherInstance(() -> stoppedAt).shared, options, "3 concurrent");
            KeyedRateLimiter live = limiter(store(), options, "3 concurrent");
            dead.reserve("ann", 1);
            dead.reserve("ann", 1);
            live.reserve("ann", 1);
            assertThat(live.usage("ann").allowed()).isFalse();

            advance(ofSeconds(30));

            assertThat(left(live)).isEqualTo(2);
        }

        @Test
        void aSlotThatOneInstanceFreesIsSeenAtOnceByAnother() {
            StoreOptions options = options(List.of(), 0);
            KeyedRateLimiter one = limiter(store(), options, "1 concurrent, 100/min");
            KeyedRateLimiter other = limiter(shared().anotherInstance(time()).shared, options, "1 concurrent, 100/min");
            Reservation first = one.reserve("ann", 1);
            assertThat(other.tryAcquire("ann")).isFalse();

            first.close();

            assertThat(other.tryAcquire("ann")).isTrue();
        }

        @Test
        void aRefundAfterItsLeaseHasEndedStillCounts() {
            StoreOptions leased = new StoreOptions("leased", 0, List.of(), 0, false, 100, OnStoreFailure.DENY);
            KeyedRateLimiter tokens = limiter(store(), leased, "1000/day fixed-window");
            List<Reservation> calls =
                    Stream.generate(() -> tokens.reserve("ann", 10)).limit(6).toList();
            advance(ofSeconds(1));

            calls.forEach(call -> call.settle(1));

            assertThat(left(tokens)).isEqualTo(994);
        }

        @Test
        void grantsBlocksChargesAndGrowingBansGoOnThroughAnOutageAndReachTheStore() {
            StoreOptions options = new StoreOptions(
                    "outage",
                    0,
                    List.of(
                            ofSeconds(2).toNanos(),
                            ofHours(2).toNanos(),
                            ofHours(3).toNanos()),
                    8000,
                    false,
                    0,
                    OnStoreFailure.LOCAL);
            Instance instance = shared().anotherInstance(time());
            KeyedRateLimiter here = limiter(instance.shared, options, "10/min");
            KeyedRateLimiter there = limiter(store(), options, "10/min");
            here.block("dan", ofHours(1));
            here.grant("eve", 5);
            here.grant("ann", 20);
            assertThat(here.tryAcquire("ann", 5)).isTrue();
            assertThat(successes(1, 11, thread -> here.tryAcquire("cat"))).isEqualTo(10);
            advance(ofSeconds(6));
            warnings.clear();

            shared().fixture.beginOutage();
            try {
                assertThat(here.tryAcquire("ann", 12)).isTrue();
                assertThat(here.tryAcquire("dan")).isFalse();
                assertThat(here.tryAcquire("eve", 15)).isTrue();
                IntStream.range(0, 300).forEach(each -> here.grant("fay", 1));
                here.grant("ann", 4);
                here.charge("ann", 15);
                here.block("bob", ofHours(1));
                assertThat(left(here)).isEqualTo(2);
                assertThat(here.tryAcquire("bob")).isFalse();
                assertThat(here.decide("cat", 5).retryAfter()).isEqualTo(ofHours(2));
                assertThat(warnings).isEmpty();
            } finally {
                shared().fixture.endOutage();
                Instances.eventually()
                        .until(() -> !instance.isDegraded() && !shared().store.isDegraded());
            }
            Housekeeping.catchUp(instance.shared);

            assertThat(left(there)).isEqualTo(2);
            assertThat(there.usage("fay").quotas().get(0).remaining()).isEqualTo(310);
            assertThat(there.tryAcquire("ann")).isTrue();
            assertThat(warnings).map(QuotaWarningEvent::key).containsExactly("ann");
            assertThat(there.decide("bob", 1).retryAfter()).isEqualTo(ofHours(1));
            advance(ofHours(2));
            there.charge("cat", 10);
            assertThat(there.decide("cat", 1).retryAfter()).isEqualTo(ofHours(3));
        }
    }

    abstract static class Contract extends OnStoppedStore {

        final List<QuotaWarningEvent> warnings = new CopyOnWriteArrayList<>();

        int histories() {
            return 6;
        }

        TimeSource time() {
            return stopped.time;
        }

        void advance(Duration step) {
            if (step.compareTo(ofMinutes(1)) < 0) {
                stopped.advanceRenewing(step);
            } else {
                stopped.advance(step);
            }
        }

        @BeforeEach
        void startAtMidnight() {
            stopped.nextMidnight();
            stopped.nextMidnight();
            warnings.clear();
        }

        static StoreOptions options(List<Long> banSeconds, int warnPercent) {
            List<Long> bans = banSeconds.stream()
                    .map(seconds -> ofSeconds(seconds).toNanos())
                    .toList();
            return new StoreOptions("p" + UUID.randomUUID(), 0, bans, 100 * warnPercent, false, 0, OnStoreFailure.DENY);
        }

        KeyedRateLimiter limiter(Store store, StoreOptions options, String text) {
            PolicySpec spec = new PolicySpec(
                    options,
                    store,
                    List.of(Tier.byDefault(limits(text))),
                    Algorithm.TOKEN_BUCKET,
                    ZoneOffset.UTC,
                    Key.USER,
                    true,
                    1,
                    0L,
                    null,
                    Mode.ENFORCE,
                    Set.of(),
                    List.of(),
                    List.of());
            return new Policies(0, stopped.instances.newHeap(), event -> {}, warnings::add, null)
                    .add(spec)
                    .limiter();
        }

        private KeyedRateLimiter limiter(String text) {
            return limiter(store(), options(List.of(), 0), text);
        }

        static long left(KeyedRateLimiter limiter) {
            return limiter.usage("ann").quotas().get(0).remaining();
        }

        private record Open(Reservation real, PlanModel.Spent model) {}

        @ParameterizedTest
        @EnumSource
        void randomHistoriesGoAsTheModelSays(Algorithm algorithm) {
            int granted = 0;
            int warned = 0;
            for (int seed = 0; seed < Integer.getInteger("histories", histories()); seed++) {
                // A sliding counter's waits, and so its bans, are no whole seconds.
                boolean bans = seed % 2 == 1 && algorithm != Algorithm.SLIDING_COUNTER;
                KeyedRateLimiter real = limiter(
                        store(),
                        options(bans ? PlanModel.BANS : List.of(), 70),
                        "10/10s " + algorithm + ", 3 concurrent");
                PlanModel model = new PlanModel(algorithm, bans, time().epochNanos() / 1_000_000_000);
                Random random = new Random(31L * seed + algorithm.toString().hashCode());
                List<Open> open = new ArrayList<>();
                StringBuilder story = new StringBuilder("seed " + seed);
                warnings.clear();
                for (int step = 0; step < 150; step++) {
                    int dice = random.nextInt(100);
                    long amount = 1L + random.nextInt(random.nextInt(5) == 0 ? 14 : 4);
                    story.append("\n%d: %d %d".formatted(model.now % 1000, dice, amount));
                    if (dice < 25) {
                        advance(ofSeconds(amount));
                        model.now += amount;
                    } else if (dice < 45) {
                        assertThat(real.tryAcquire("ann", amount))
                                .as("%s", story)
                                .isEqualTo(model.take(amount) != null);
                    } else if (dice < 70) {
                        PlanModel.Spent spent = model.take(amount);
                        if (spent == null) {
                            assertThatExceptionOfType(RateLimitExceededException.class)
                                    .as("%s", story)
                                    .isThrownBy(() -> real.reserve("ann", amount));
                        } else {
                            open.add(new Open(real.reserve("ann", amount), spent));
                            model.inFlight++;
                            granted++;
                        }
                    } else if (dice < 86 && !open.isEmpty()) {
                        Open call = open.remove(random.nextInt(open.size()));
                        call.real.settle(amount - 1);
                        call.real.close();
                        model.settle(call.model, amount - 1);
                        model.inFlight--;
                    } else if (dice >= 86 && dice < 91) {
                        real.charge("ann", amount);
                        model.charge(amount);
                    } else if (dice >= 91 && dice < 98) {
                        real.grant("ann", 2 * amount);
                        model.grant(2 * amount);
                    } else if (dice >= 98) {
                        real.block("ann", ofSeconds(amount));
                        model.block(amount);
                    }
                    KeyUsage usage = real.usage("ann");
                    assertThat(usage.quotas().get(0).remaining())
                            .as("%s", story)
                            .isEqualTo(model.remaining());
                    assertThat(usage.allowed()).as("%s", story).isEqualTo(model.allows(1));
                    assertThat(warnings).as("%s", story).hasSize(model.warnings);
                }
                open.forEach(call -> call.real.close());
                warned += model.warnings;
            }
            assertThat(granted).isGreaterThan(15);
            assertThat(warned > 0).isEqualTo(algorithm != Algorithm.LEAKY_BUCKET);
        }

        @Test
        void racingThreadsGetExactlyTheSlotsAndTheRefusedPayNothing() {
            KeyedRateLimiter limiter = limiter(store(), options(List.of(3600L), 0), "3 concurrent, 1000/day");

            long admitted = successes(20, 5, thread -> {
                try {
                    return limiter.reserve("ann", 100) != null;
                } catch (RateLimitExceededException refusal) {
                    assertThat(refusal.decision().retryAfter()).isEqualTo(ofSeconds(1));
                    assertThat(refusal.decision().limit()).hasToString("3 concurrent");
                    return false;
                }
            });

            assertThat(admitted).isEqualTo(3);
            assertThat(limiter.usage("ann").quotas())
                    .map(KeyUsage.Quota::remaining)
                    .containsExactly(700L, 0L);
        }

        @Test
        void racingThreadsSpendAGrantOnceAndGiveOneWarning() {
            KeyedRateLimiter limiter = limiter(store(), options(List.of(), 80), "100/day");
            limiter.grant("ann", 150);

            assertThat(successes(16, 30, thread -> limiter.tryAcquire("ann"))).isEqualTo(250);
            assertThat(warnings)
                    .singleElement()
                    .satisfies(event -> assertThat(event.decision().remaining()).isEqualTo(20));
        }

        @Test
        void aGrantGoesToTheLongestLimitAndEndsWithItsMonth() {
            KeyedRateLimiter limiter = limiter("10/min, 100/month");

            limiter.grant("ann", 1000);

            assertThat(limiter.usage("ann").quotas())
                    .map(KeyUsage.Quota::remaining)
                    .containsExactly(10L, 1100L);
            long end = Limit.parse("1/month").windowEnd(time().epochNanos());
            advance(Duration.ofNanos(end - time().epochNanos()).minusMinutes(1));
            assertThat(limiter.usage("ann").quotas().get(1).remaining()).isEqualTo(1100);
            advance(ofMinutes(1));
            assertThat(limiter.usage("ann").quotas().get(1).remaining()).isEqualTo(100);
        }

        @Test
        void useThatHoversAroundTheShareIsOneCrossing() {
            KeyedRateLimiter limiter = limiter(store(), options(List.of(), 80), "1000/day fixed-window");
            limiter.charge("ann", 790);

            for (int call = 0; call < 20; call++) {
                limiter.reserve("ann", 50).settle(1);
            }

            assertThat(warnings).hasSize(1);
            advance(Duration.ofDays(1));
            limiter.charge("ann", 799);
            assertThat(warnings).hasSize(1);
            limiter.tryAcquire("ann");
            assertThat(warnings).hasSize(2);
        }

        @Test
        void bansGrowAndStartOverAfterADayWithoutOne() {
            KeyedRateLimiter limiter = limiter(store(), options(List.of(60L, 600L, 3600L), 0), "1/s");
            List<Long> lengths = new ArrayList<>();

            for (Duration calm : List.of(Duration.ZERO, ofHours(23), Duration.ZERO, ofHours(24), Duration.ZERO)) {
                limiter.tryAcquire("ann");
                Duration ban = limiter.decide("ann", 1).retryAfter();
                lengths.add(ban.toSeconds());
                advance(ban.plus(calm));
            }

            assertThat(lengths).containsExactly(60L, 600L, 3600L, 3600L, 60L);
        }

        @ParameterizedTest
        @ValueSource(strings = {"5/min", "5 concurrent", "5/min, 5 concurrent"})
        void aBlockRefusesUntilItEndsOrTheKeyIsReset(String text) {
            KeyedRateLimiter limiter = limiter(text);

            limiter.block("ann", ofMinutes(10));
            limiter.block("ann", ofMinutes(1));
            limiter.block("bob", ofMinutes(10));

            assertThat(limiter.decide("ann", 1).retryAfter()).isEqualTo(ofMinutes(10));
            limiter.reset("bob");
            assertThat(limiter.tryAcquire("bob")).isTrue();
            advance(ofMinutes(10));
            assertThat(limiter.tryAcquire("ann")).isTrue();
        }

        @Test
        void aBadNumberOrASecondSettlementIsRefusedAndChangesNothing() {
            KeyedRateLimiter limiter = limiter("100/day");
            Reservation call = limiter.reserve("ann", 10);

            for (long bad : List.of(-1L, 1_000_000_000_001L, Long.MAX_VALUE)) {
                assertThatIllegalArgumentException()
                        .isThrownBy(() -> call.settle(bad))
                        .withMessageContaining("0 to 10^12");
                assertThatIllegalArgumentException().isThrownBy(() -> limiter.charge("ann", bad));
                assertThatIllegalArgumentException().isThrownBy(() -> limiter.grant("ann", bad));
                assertThatIllegalArgumentException().isThrownBy(() -> limiter.block("ann", ofSeconds(bad)));
            }
            assertThatIllegalArgumentException().isThrownBy(() -> limiter.reserve("ann", -1));
            assertThat(left(limiter)).isEqualTo(90);
            call.settle(30);
            assertThatIllegalStateException()
                    .isThrownBy(() -> call.settle(0))
                    .withMessageContaining("already been settled");
            assertThat(left(limiter)).isEqualTo(70);
        }

        @ParameterizedTest
        @ValueSource(strings = {"0/month", "3 concurrent"})
        void aGrantNeedsARateToAddTo(String text) {
            KeyedRateLimiter limiter = limiter(text);
            limiter.charge("ann", 5);

            assertThatIllegalArgumentException()
                    .isThrownBy(() -> limiter.grant("ann", 5))
                    .withMessageContaining(text);
        }
    }
}
