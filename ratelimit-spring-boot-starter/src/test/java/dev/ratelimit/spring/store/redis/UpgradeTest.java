package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.peek;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.settle;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.redis.FirstRelease.Reply;
import dev.ratelimit.spring.store.redis.FirstRelease.Verdict;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A deployment from release 0.1.0: what it left in Redis, and its instances beside today's. */
class UpgradeTest {

    private final StoppedRedis redis = new StoppedRedis();

    @AfterEach
    void stop() throws Exception {
        redis.close();
    }

    @Nested
    class AfterIt {

        @BeforeEach
        void restore() throws IOException {
            FirstRelease.restoreState(redis);
        }

        private Keyspace policy(String name, Duration ban, boolean hasHolds) {
            return redis.store.open(new StoreOptions(
                    name,
                    0,
                    ban.toNanos() == 0 ? List.of() : List.of(ban.toNanos()),
                    0,
                    hasHolds,
                    0,
                    OnStoreFailure.DENY));
        }

        /** The last column is what the release itself said: each limit's permits left, and its time until whole. */
        @ParameterizedTest
        @CsvSource(delimiter = '|', textBlock = """
                token-bucket    | 10/min                         | 7 PT16S
                leaky-bucket    | 10/min leaky-bucket            | 0 PT16S
                fixed-window    | 10/min fixed-window            | 7 PT48S
                sliding-window  | 10/min sliding-window          | 4 PT58S
                sliding-counter | 10/min sliding-counter         | 4 PT1M48S
                several         | 5/min, 9/min burst 7, 20/month | 0 PT50S, 4 PT18S, 14 PT743H58M48S
                pages           | 100/min sliding-window         | 20 PT59.975S
                """)
        void usageReadsAsItDid(String name, String limits, String quotas) {
            Keyspace keys = policy(name, Duration.ZERO, false);

            assertThat(peek(keys, "alice", limits(limits), 0).quotas())
                    .map(quota -> quota.remaining() + " " + Duration.ofNanos(quota.resetNanos()))
                    .containsExactly(quotas.split(", ", -1));
        }

        /** It took 80 permits, 25 ms apart, from two seconds ago. */
        @Test
        void everyEntryOfALongLogLapsesOnTime() {
            Keyspace keys = policy("pages", Duration.ZERO, false);
            Limits limits = limits("100/min sliding-window");
            assertThat(take(keys, "alice", limits, 20).isGrant()).isTrue();

            for (int i = 0; i < 80; i++) {
                assertThat(peek(keys, "alice", limits, i + 1).retryAfter()).isEqualTo(ofMillis(58_000 + 25 * i));
            }
        }

        @Test
        void aBanRunsToItsEnd() {
            Keyspace keys = policy("banned", ofMinutes(5), false);
            redis.advance(ofMinutes(59));

            assertThat(take(keys, "alice", limits("1/min")).decision().retryAfter())
                    .isEqualTo(ofMinutes(1));
            redis.advance(ofMinutes(1));
            assertThat(allows(keys, "alice", limits("1/min"))).isTrue();
        }

        @Test
        void permitsLeftInFlightStayChargedAndHoldOffABanForUpToAMinute() {
            Keyspace keys = policy("pending", ofHours(2), true);
            Limits limits = limits("2/h sliding-window");

            assertThat(take(keys, "alice", limits).status()).isEqualTo(Status.BUSY);
            redis.advance(ofMinutes(1));
            assertThat(take(keys, "alice", limits).decision().retryAfter()).isEqualTo(ofHours(2));
        }

        @Test
        void aLiveChangeStaysInForce() {
            Wiring.APPLICATION
                    .withPropertyValues(redis.server.property(), "ratelimit.redis.prefix=app")
                    .run(context -> {
                        KeyedRateLimiter api =
                                context.getBean(RateLimiters.class).policy("api");
                        assertThat(eventually().until(() -> api.decide("key", 0).remaining(), left -> left != 10))
                                .isEqualTo(500);
                    });
        }
    }

    @Nested
    class BesideIt {

        private Limits limits;
        private Keyspace current;
        private FirstRelease old;

        private void deploy(String limit, Duration ban, boolean countOnly) {
            limits = limits(limit);
            current = redis.store.open(options(ban, countOnly, 0, OnStoreFailure.DENY));
            old = new FirstRelease(redis, current.options, "key", limits.list().get(0));
        }

        @ParameterizedTest
        @EnumSource
        void bothSpendFromOneCountAsASingleInstanceWould(Algorithm algorithm) {
            deploy("40/min " + algorithm, Duration.ZERO, false);
            Keyspace alone = redis.instances.memory(redis.time).open(options());
            Random random = new Random(1);
            int refused = 0;

            for (int i = 0; i < 400; i++) {
                redis.advance(ofMillis(random.nextInt(1000)));
                Decision expected = take(alone, "key", limits).decision();
                boolean allowed =
                        random.nextBoolean() ? old.take().verdict() == Verdict.ALLOWED : allows(current, "key", limits);
                assertThat(allowed).as("request %d", i).isEqualTo(expected.allowed());
                assertThat(remaining(current, "key", limits)).isEqualTo(expected.remaining());
                refused += allowed ? 0 : 1;
            }

            assertThat(refused).isBetween(100, 350);
        }

        @Test
        void aBanByEitherHoldsOnTheOther() {
            deploy("1/s", ofMinutes(5), false);
            take(current, "key", limits);
            old.take();
            redis.advance(ofMinutes(1));
            assertThat(take(current, "key", limits).decision().retryAfter()).isEqualTo(ofMinutes(4));

            redis.advance(ofMinutes(4));
            assertThat(old.take().verdict()).isEqualTo(Verdict.ALLOWED);
            take(current, "key", limits);
            redis.advance(ofMinutes(2));
            assertThat(old.take().retryAfter()).isEqualTo(180e6);
        }

        @Test
        void itsPermitsInFlightBanNobodyUntilTheyAreKept() {
            deploy("2/h sliding-window", ofHours(2), true);
            Reply correct = old.take();
            // Writing the key must not lose the count of those in flight.
            keep(take(current, "key", limits));
            assertThat(take(current, "key", limits).status()).isEqualTo(Status.BUSY);

            old.settle(correct, false);
            Reply wrong = old.take();
            assertThat(wrong.verdict()).isEqualTo(Verdict.ALLOWED);
            old.settle(wrong, true);

            redis.advance(ofSeconds(1));
            assertThat(take(current, "key", limits).decision().retryAfter()).isEqualTo(ofHours(2));
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void itDoesNotSeeHoldsAndLeavesThemAlone(boolean counts) {
            deploy("3/h sliding-window", Duration.ZERO, true);
            Result held = take(current, "key", limits, 2);

            Reply beside = old.take();
            old.settle(beside, counts);

            assertThat(beside.remaining()).isEqualTo(2);
            assertThat(remaining(current, "key", limits)).isEqualTo(counts ? 0 : 1);
            settle(held, 1);
            assertThat(old.take().remaining()).isEqualTo(counts ? 0 : 1);
        }
    }
}
