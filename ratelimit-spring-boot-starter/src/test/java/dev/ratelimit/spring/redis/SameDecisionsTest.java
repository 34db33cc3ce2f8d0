package dev.ratelimit.spring.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.store.Verdict;
import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Plays seeded random histories against the Lua and the Java. {@code -Dhistories=n} plays more of each. */
class SameDecisionsTest {

    private static final int HISTORIES = Integer.getInteger("histories", 4);
    private static final int STEPS = 120;

    /** Redis's clock has microseconds where Java's has nanoseconds, and a change of rate magnifies the difference. */
    private static final long TOLERANCE = 5_000;

    private static StoppedRedis redis;
    private static Store memory;

    @BeforeAll
    static void start() {
        redis = new StoppedRedis();
        memory = redis.instances.memory(redis.time);
    }

    @AfterAll
    static void stop() throws Exception {
        if (redis != null) {
            redis.close();
        }
    }

    /** The limits, with those that a key moves between set apart by semicolons, and a typical step of the clock. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            7/s                                                                   | PT0.1S
            3/s burst 1                                                           | PT0.2S
            7/s leaky-bucket                                                      | PT0.1S
            7/s fixed-window                                                      | PT0.1S
            7/s sliding-window                                                    | PT0.1S
            7/s sliding-counter                                                   | PT0.1S
            90/s sliding-window                                                   | PT0.01S
            5/s, 20/10s fixed-window, 12/3s sliding-window                        | PT0.2S
            9/s leaky-bucket, 11/2s sliding-counter, 30/7s burst 6                | PT0.1S
            5/s, 9/s burst 3                                                      | PT0.1S
            7/s; 3/s; 19/s; 7/s fixed-window                                      | PT0.1S
            7/s leaky-bucket; 3/s leaky-bucket; 19/s leaky-bucket                 | PT0.1S
            7/s fixed-window; 3/s fixed-window, 9/s fixed-window                  | PT0.1S
            7/s sliding-window; 3/s sliding-window; 7/2s sliding-window           | PT0.1S
            7/s sliding-counter; 3/s sliding-counter; 17/s sliding-counter        | PT0.1S
            5/day fixed-window, 13/7d fixed-window                                | PT3H
            9/month; 5/30d fixed-window                                           | PT30H
            999999999989/day                                                      | PT1H
            999999999989/day sliding-counter                                      | PT1H
            """)
    void luaDecidesAsJavaDoes(String choices, Duration step) {
        List<Limits> limits = Stream.of(choices.split(";", -1))
                .map(text -> Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneId.of("Europe/Berlin")))
                .toList();
        int allowed = 0;
        for (int seed = 0; seed < HISTORIES; seed++) {
            allowed += new History(seed, limits, step.toNanos() / 1000).play();
        }
        assertThat(allowed).as("grants, among refusals").isBetween(HISTORIES, HISTORIES * STEPS * 9 / 10);
    }

    private record Grant(long at, Verdict java, Verdict lua) {}

    private static final class History {

        private final Random random;
        private final List<Limits> choices;
        private final long stepMicros;
        private final Terms terms;
        private final Budgets java;
        private final Budgets lua;
        private final List<Grant> unsettled = new ArrayList<>();
        private final StringBuilder story = new StringBuilder();
        private int allowed;

        History(int seed, List<Limits> choices, long stepMicros) {
            this.random = new Random(31L * seed + choices.toString().hashCode());
            this.choices = choices;
            this.stepMicros = stepMicros;
            Duration ban = Duration.ofNanos(seed % 2 == 0 ? 0 : 3000 * stepMicros);
            terms = Instances.terms(ban, seed % 4 >= 2, 0, OnStoreFailure.DENY);
            java = memory.open(terms);
            lua = redis.store.open(terms);
            story.append("seed ").append(seed);
            redis.nextMidnight();
        }

        int play() {
            for (int i = 0; i < STEPS; i++) {
                int dice = random.nextInt(100);
                if (dice < 30) {
                    advance(1 + random.nextLong(stepMicros * (dice < 2 ? 30 : 2)));
                } else if (dice < 42 && !unsettled.isEmpty()) {
                    settle(unsettled.remove(random.nextInt(unsettled.size())));
                } else if (dice == 42) {
                    story.append("\nreset");
                    java.reset("key");
                    lua.reset("key");
                } else {
                    decide();
                }
            }
            return allowed;
        }

        private void advance(long micros) {
            // How long a store remembers permits that stay in flight is its own affair.
            long tooOld = redis.time.epochNanos() + 1000 * micros - Budgets.SOON;
            while (terms.provisional() && !unsettled.isEmpty() && unsettled.get(0).at <= tooOld) {
                settle(unsettled.remove(0));
            }
            story.append("\n+").append(micros).append(" us");
            redis.advance(Duration.ofNanos(1000 * micros));
        }

        private void settle(Grant grant) {
            if (random.nextInt(3) > 0) {
                story.append("\ngive back ").append(grant.java.decision().epochNanos());
                grant.java.giveBack();
                grant.lua.giveBack();
            } else {
                grant.java.keep();
                grant.lua.keep();
            }
        }

        private void decide() {
            Limits limits = choices.get(random.nextInt(choices.size()));
            Intent intent = List.of(Intent.values()).get(random.nextInt(3));
            long size = Math.max(1, limits.list().get(0).permits() / 100);
            long cost = size == 1 ? 1 + random.nextInt(4) * random.nextInt(2) : 1 + random.nextLong(30 * size);
            cost = intent == Intent.LOOK && random.nextInt(4) == 0 ? 0 : cost;
            long maxWait = random.nextBoolean() ? 0 : 1000 * random.nextLong(12 * stepMicros);

            // The question is put to the Lua each time, and not to what the instance remembers.
            redis.store.recent.forgetAll("");
            Verdict expected = java.decide("key", limits, cost, maxWait, intent);
            Verdict actual = lua.decide("key", limits, cost, maxWait, intent);
            story.append("\n%s %s of %s within %s: %s".formatted(intent, cost, limits, maxWait, expected.decision()));
            compare(actual.decision(), expected.decision(), size > 1);
            if (expected.decision().allowed() && intent != Intent.LOOK) {
                unsettled.add(new Grant(redis.time.epochNanos(), expected, actual));
                allowed++;
            }
        }

        /** At millions of permits a second, some come due within the microsecond that a queue's end is rounded to. */
        private void compare(Decision actual, Decision expected, boolean huge) {
            try {
                assertThat(actual.allowed()).isEqualTo(expected.allowed());
                assertThat(actual.epochNanos()).isCloseTo(expected.epochNanos(), within(TOLERANCE));
                assertThat(actual.waitNanos()).isCloseTo(expected.waitNanos(), within(TOLERANCE));
                for (int i = 0; i < expected.quotas().size(); i++) {
                    Quota got = actual.quotas().get(i);
                    Quota wanted = expected.quotas().get(i);
                    assertThat(got.remaining()).isCloseTo(wanted.remaining(), within(huge ? 60L : 0L));
                    assertThat(got.nextNanos()).isCloseTo(wanted.nextNanos(), within(TOLERANCE));
                    assertThat(got.resetNanos()).isCloseTo(wanted.resetNanos(), within(TOLERANCE));
                }
            } catch (AssertionError e) {
                throw new AssertionError(story + "\nbut Lua said " + actual, e);
            }
        }
    }
}
