package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.peek;
import static dev.ratelimit.spring.store.Calls.reset;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.store.shared.StoreKind;
import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Plays seeded random histories in memory and in a shared store: the Lua, or the Java on a key's bytes, which are written
 * and read back at every step. {@code -Dhistories=n} plays more of each.
 */
@ParameterizedClass
@EnumSource(
        value = StoreKind.class,
        names = {"REDIS", "H2"})
class SameDecisionsTest {

    private static final int HISTORIES = Integer.getInteger("histories", 8);
    private static final int STEPS = 120;
    private static final List<Intent> INTENTS =
            List.of(Intent.TAKE, Intent.TAKE, Intent.TAKE, Intent.TRY, Intent.CHECK, Intent.PEEK);

    /** Redis's clock has microseconds where Java's has nanoseconds, and a change of rate magnifies the difference. */
    private static final long TOLERANCE = 5_000;

    /** Holds are renewed every few seconds, which would take too long through the steps of a day's limit. */
    private static final Duration LONGEST_HELD_STEP = Duration.ofMinutes(5);

    private static StoppedSharedStore stopped;
    private static Store memory;
    private static boolean isLua;

    @Parameter
    StoreKind kind;

    @BeforeParameterizedClassInvocation
    static void start(StoreKind kind) {
        stopped = new StoppedSharedStore(kind.open());
        memory = stopped.instances.memory(stopped.time);
        isLua = kind == StoreKind.REDIS;
    }

    @AfterParameterizedClassInvocation
    static void stop() throws Exception {
        if (stopped != null) {
            stopped.close();
            stopped = null;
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
            7/min                                                                 | PT6S
            7/min sliding-window, 9/2min sliding-counter                          | PT9S
            9/min leaky-bucket, 11/2min fixed-window                              | PT9S
            5/day fixed-window, 13/7d fixed-window                                | PT3H
            9/month; 5/30d fixed-window                                           | PT30H
            999999999989/day                                                      | PT1H
            999999999989/day sliding-counter                                      | PT1H
            """)
    void aSharedStoreDecidesAsMemoryDoes(String choices, Duration step) {
        List<Limits> limits = Stream.of(choices.split(";", -1))
                .map(text -> Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneId.of("Europe/Berlin")))
                .toList();
        int allowed = 0;
        for (int seed = 0; seed < HISTORIES; seed++) {
            allowed += new History(seed, limits, step.toNanos() / 1000).play();
        }
        assertThat(allowed).as("grants, among refusals").isBetween(HISTORIES, HISTORIES * STEPS * 9 / 10);
    }

    private record Grant(Result local, Result shared) {}

    private static final class History {

        private final Random random;
        private final List<Limits> choices;
        private final long stepMicros;

        /** Whether it has grants, charges, blocks, growing bans and warnings. */
        private final boolean sells;

        private final StoreOptions options;
        private final Keyspace local;
        private final Keyspace shared;
        private final List<Grant> unsettled = new ArrayList<>();
        private final StringBuilder story = new StringBuilder();
        private int allowed;

        History(int seed, List<Limits> choices, long stepMicros) {
            this.random = new Random(31L * seed + choices.toString().hashCode());
            this.choices = choices;
            this.stepMicros = stepMicros;
            sells = seed % 8 >= 4;
            List<Long> bans = sells
                    ? List.of(1000 * stepMicros, 2000 * stepMicros, 4000 * stepMicros)
                    : List.of(3000 * stepMicros);
            options = new StoreOptions(
                    "p" + UUID.randomUUID(),
                    0,
                    seed % 2 == 0 ? List.of() : bans,
                    sells ? 6000 : 0,
                    seed % 4 >= 2,
                    0,
                    OnStoreFailure.DENY);
            local = memory.open(options);
            shared = stopped.store.open(options);
            story.append("seed ").append(seed);
            stopped.nextMidnight();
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
                    reset(local, "key");
                    reset(shared, "key");
                } else if (sells && dice < 52) {
                    sell(dice);
                } else {
                    decide();
                }
            }
            settleAll();
            return allowed;
        }

        private void advance(long micros) {
            Duration step = Duration.ofNanos(1000 * micros);
            if (options.hasHolds() && step.compareTo(LONGEST_HELD_STEP) > 0) {
                settleAll();
            }
            story.append("\n+").append(micros).append(" us");
            if (options.hasHolds() && !unsettled.isEmpty()) {
                stopped.advanceRenewing(step);
            } else {
                stopped.advance(step);
            }
        }

        private void sell(int dice) {
            Limits limits = choices.get(random.nextInt(choices.size()));
            long permits = 1 + random.nextLong(limits.list().get(0).permits());
            long nanos = 1000 * random.nextLong(2 * stepMicros);
            story.append(
                    dice < 48
                            ? "\ngrant %s of %s".formatted(permits, limits)
                            : dice < 51 ? "\ncharge %s of %s".formatted(permits, limits) : "\nblock " + nanos);
            for (Keyspace keys : List.of(local, shared)) {
                String id = keys.id("key");
                Call.of(
                                dice < 48
                                        ? keys.credit(id, limits, permits)
                                        : dice < 51
                                                ? Change.Settle.unasked(Acquire.peek(keys, id, limits, 0, 0), permits)
                                                : keys.block(id, nanos))
                        .await();
            }
        }

        private void settleAll() {
            unsettled.forEach(this::settle);
            unsettled.clear();
        }

        private void settle(Grant grant) {
            long granted = grant.local.permits();
            long permits = switch (random.nextInt(6)) {
                case 0, 1, 2 -> 0;
                case 3 -> granted;
                default -> random.nextLong(3 * granted + 1);
            };
            story.append("\nsettle %s of %s at %s"
                    .formatted(granted, grant.local.decision().epochNanos(), permits));
            Calls.settle(grant.local, permits);
            Calls.settle(grant.shared, permits);
        }

        private void decide() {
            Limits limits = choices.get(random.nextInt(choices.size()));
            stepOverLastMicrosecondOfATurn(limits);
            Intent intent = INTENTS.get(random.nextInt(INTENTS.size()));
            long size = Math.max(1, limits.list().get(0).permits() / 100);
            long cost = size == 1 ? 1 + random.nextInt(4) * random.nextInt(2) : 1 + random.nextLong(30 * size);
            cost = sells && random.nextInt(12) == 0 ? limits.list().get(0).permits() + cost : cost;
            cost = intent == Intent.PEEK && random.nextInt(4) == 0 ? 0 : cost;
            long maxWait = random.nextBoolean() ? 0 : 1000 * random.nextLong(12 * stepMicros);
            long maxWaitNow = intent == Intent.PEEK || random.nextBoolean() ? maxWait : 0;
            long hold = options.hasHolds() && intent != Intent.PEEK && random.nextInt(4) > 0 ? Calls.newHold() : 0;

            int warnAt = intent == Intent.PEEK ? 0 : options.warnAt();
            Result expected =
                    lone(new Acquire(local, "key", intent, limits, cost, maxWait, maxWaitNow, hold, 0, warnAt));
            Acquire request =
                    new Acquire(shared, shared.id("key"), intent, limits, cost, maxWait, maxWaitNow, hold, 0, warnAt);
            // A call with a change always goes to the store, and not to what the instance remembers.
            Call call = new Call(List.of(new Change.Reset(shared, "unused")), List.of(request));
            Result actual = call.execute().join().get(0);
            story.append("\n%s %s of %s, hold %s, within %s of %s: %s %s"
                    .formatted(
                            intent, cost, limits, hold, maxWaitNow, maxWait, expected.status(), expected.decision()));
            compare(actual, expected, size > 1);
            if (expected.isGrant()) {
                unsettled.add(new Grant(expected, actual));
                allowed++;
            }
        }

        /** The Lua rounds a leaky bucket's turn down to its microsecond on purpose, so there the two differ. */
        private void stepOverLastMicrosecondOfATurn(Limits limits) {
            if (isLua
                    && limits.hasLeakyBucket()
                    && peek(local, "key", limits, 0).quotas().stream()
                            .anyMatch(quota -> quota.nextNanos() > 0 && quota.nextNanos() < 1000)) {
                advance(1);
            }
        }

        /** At millions of permits a second, some come due within the microsecond that a queue's end is rounded to. */
        private void compare(Result fromStore, Result fromMemory, boolean huge) {
            Decision actual = fromStore.decision();
            Decision expected = fromMemory.decision();
            try {
                assertThat(fromStore.status()).isEqualTo(fromMemory.status());
                assertThat(fromStore.held()).isEqualTo(fromMemory.held());
                assertThat(fromStore.notes()).isEqualTo(fromMemory.notes());
                assertThat(actual.allowed()).isEqualTo(expected.allowed());
                assertThat(actual.epochNanos()).isCloseTo(expected.epochNanos(), within(isLua ? TOLERANCE : 0));
                assertThat(actual.waitNanos()).isCloseTo(expected.waitNanos(), within(isLua ? TOLERANCE : 0));
                for (int i = 0; i < expected.quotas().size(); i++) {
                    Quota got = actual.quotas().get(i);
                    Quota wanted = expected.quotas().get(i);
                    assertThat(got.remaining()).isCloseTo(wanted.remaining(), within(isLua && huge ? 60L : 0L));
                    assertThat(got.nextNanos()).isCloseTo(wanted.nextNanos(), within(isLua ? TOLERANCE : 0));
                    assertThat(got.resetNanos()).isCloseTo(wanted.resetNanos(), within(isLua ? TOLERANCE : 0));
                }
            } catch (AssertionError e) {
                throw new AssertionError(
                        story + "\nbut the store said " + fromStore.status() + " " + actual + fromStore.notes()
                                + fromMemory.notes(),
                        e);
            }
        }
    }
}
