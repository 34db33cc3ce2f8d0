package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.ScriptedLimit.chargeAt;
import static dev.ratelimit.spring.store.redis.ScriptedLimit.spend;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofSeconds;
import static java.time.temporal.ChronoUnit.MICROS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.redis.ScriptedLimit.Mark;
import dev.ratelimit.spring.store.redis.ScriptedLimit.Reading;
import dev.ratelimit.spring.store.redis.ScriptedLimit.Step;
import dev.ratelimit.spring.store.shared.Instances;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.LongFunction;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A sliding window whose log is changed anywhere. {@code -Dhistories=n} plays more random histories. */
class SlidingLogTest {

    private static final int HISTORIES = Integer.getInteger("histories", 4);

    private static StoppedRedis redis;

    @BeforeAll
    static void start() {
        redis = new StoppedRedis();
    }

    @AfterAll
    static void stop() throws Exception {
        if (redis != null) {
            redis.close();
        }
    }

    private static Reading runEach(ScriptedLimit limit, long count, LongFunction<Step> step) {
        for (long from = 0; from < count; from += 1000) {
            limit.run(
                    LongStream.range(from, Math.min(count, from + 1000))
                            .mapToObj(step)
                            .toList(),
                    1);
        }
        return limit.run();
    }

    private static long hashCommands() {
        return Pattern.compile("cmdstat_h(?:get|set|del):calls=(\\d+)")
                .matcher(redis.server.cli("info", "commandstats"))
                .results()
                .mapToLong(match -> Long.parseLong(match.group(1)))
                .sum();
    }

    /** The log has 3,000 pages. The count includes the reads for the quota and the marks. */
    @Test
    void aRefundAnywhereInALongLogTakesFewCommands() {
        ScriptedLimit limit = new ScriptedLimit(redis, "100000/day sliding-window");
        long start = limit.now() - 1_000_000;
        runEach(limit, 96_000, i -> spend(1, start + 10 * i));

        for (int round = 0; round < 2; round++) {
            for (long entry : new long[] {round, 48_000 + round, 95_999 - round}) {
                assertRefund(limit, start + 10 * entry, 1);
            }
            assertRefund(limit, start + 5, 0);
            assertRefund(limit, start, 0);
            long offset = 2L + round;
            runEach(limit, 5_000, i -> limit.refund(1, 1, start + 10 * (16 * i + offset)));
        }

        assertThat(limit.run().remaining()).isEqualTo(4_000 + 2 * 5_003);
    }

    /** A cost of 2 matches no entry, and neither does the time. */
    private static void assertRefund(ScriptedLimit limit, long at, long freed) {
        long remaining = limit.run().remaining();
        long before = hashCommands();

        assertThat(limit.run(limit.refund(1, freed == 0 ? 2 : 1, at)).remaining())
                .isEqualTo(remaining + freed);
        assertThat(hashCommands() - before).isLessThan(120);
    }

    @ParameterizedTest
    @CsvSource({"160, 0", "0, 160", "80, 80"})
    void marksStandForEqualGroups(int logged, int reported) {
        ScriptedLimit limit = new ScriptedLimit(redis, "1000/min sliding-window");
        long start = limit.now() - 1000;
        runEach(limit, logged, i -> spend(1, start + reported + i));

        Reading reading = runEach(limit, reported, i -> chargeAt(1, start + reported - 1 - i));

        assertThat(reading.exact()).isFalse();
        assertThat(reading.marks())
                .hasSizeBetween(15, 16)
                .allSatisfy(mark -> assertThat(mark.permits()).isBetween(1L, 11L));
    }

    @Test
    void marksAreExactForAFewEntriesAmongManyThatWereRefunded() {
        ScriptedLimit limit = new ScriptedLimit(redis, "1000/min sliding-window");
        long start = limit.now() - 1000;
        runEach(limit, 1000, i -> spend(1, start + i));

        Reading reading = runEach(limit, 998, i -> limit.refund(1, 1, start + (i < 400 ? i : i < 699 ? i + 1 : i + 2)));

        assertThat(reading.exact()).isTrue();
        assertThat(reading.marks()).containsExactly(new Mark(start + 400, 1), new Mark(start + 700, 1));
        assertThat(reading.untilFresh()).isEqualTo(ofSeconds(60).minus(300, MICROS));
    }

    @Test
    void aCallAheadOfARefundedQueueGetsItsOwnPermitsBack() {
        ScriptedLimit limit = new ScriptedLimit(redis, "1000/min sliding-window");
        long now = limit.now();
        limit.run(spend(1, now));
        runEach(limit, 40, i -> spend(1, now + 10 + i));
        runEach(limit, 40, i -> limit.refund(1, 1, now + 10 + i));

        Reading reading = limit.run(spend(2, now + 5), spend(2, now + 100), limit.refund(2, 2, now + 5));

        assertThat(reading.marks()).containsExactly(new Mark(now, 1), new Mark(now + 100, 2));
    }

    @Test
    void refundsOutlastTheLastEntryThatCounts() {
        ScriptedLimit limit = new ScriptedLimit(redis, "1000/min sliding-window");
        long now = limit.now();
        limit.run(spend(1, now - 59_000_000));
        runEach(limit, 40, i -> spend(1, now + i));
        runEach(limit, 40, i -> limit.refund(1, 1, now + i));
        redis.advance(ofSeconds(1));

        assertThat(limit.run().remaining()).isEqualTo(1000);
        assertThat(limit.run(spend(1, limit.now())).remaining()).isEqualTo(999);
    }

    @Test
    void correctionsThatHaveLapsedLeaveNoFields() {
        ScriptedLimit limit = new ScriptedLimit(redis, "5000/min sliding-window");
        Keyspace keys = redis.store.open(limit.options);
        Calls.take(keys, "key", Instances.limits("1/day"));
        for (int round = 0; round < 2; round++) {
            runEach(limit, 2000, i -> chargeAt(1, limit.now() - i));
            redis.advance(ofSeconds(30));
            limit.run(spend(1, limit.now()));
            redis.advance(ofSeconds(30));
        }
        limit.run(spend(1, limit.now()));
        assertThat(redis.server.cli("hlen", limit.key)).isEqualTo("2");

        runEach(limit, 2000, i -> chargeAt(1, limit.now() - i));
        redis.advance(ofSeconds(60));
        Calls.take(keys, "key", Instances.limits("1/h"));
        assertThat(redis.server.cli("hkeys", limit.key)).isEqualTo("state");
    }

    @Test
    void theFirstReleaseSeesTheLogWithoutItsCorrectionsAndLeavesThemAlone() {
        ScriptedLimit limit = new ScriptedLimit(redis, "200/min sliding-window");
        FirstRelease old = new FirstRelease(
                redis, limit.options, "key", limit.limits.list().get(0));
        long start = limit.now() - 1000;
        runEach(limit, 100, i -> spend(1, start + i));
        limit.run(limit.refund(1, 1, start), chargeAt(10, start - 1));

        FirstRelease.Reply refunded = old.take();
        assertThat(old.take().remaining()).isEqualTo(98);
        old.settle(refunded, false);

        assertThat(limit.run().remaining()).isEqualTo(90);
        redis.advance(ofSeconds(60).minusNanos(1000));
        old.take();
        assertThat(limit.run().remaining()).isEqualTo(198);
    }

    @Test
    void refundsFromALogThatTheFirstReleaseDroppedDoNotApplyToItsNext() {
        ScriptedLimit limit = new ScriptedLimit(redis, "200/min sliding-window");
        long start = limit.now();
        limit.run(spend(1, start - 59_000_000));
        runEach(limit, 100, i -> spend(1, start + i));
        runEach(limit, 100, i -> limit.refund(1, 1, start + i));
        redis.advance(ofSeconds(2));

        new FirstRelease(
                        redis,
                        limit.options,
                        "key",
                        Instances.limits("1/day").list().get(0))
                .take();
        new FirstRelease(redis, limit.options, "key", limit.limits.list().get(0)).take();

        assertThat(limit.run().remaining()).isEqualTo(199);
    }

    /** The most steps in one script, the clock's longest step, and the grain of all times. */
    @ParameterizedTest
    @CsvSource({"3, 300000, 1", "12, 100000, 50000", "40, 30000, 1", "40, 100000, 20000", "256, 20000, 1"})
    void randomHistoriesCountAsAPlainListWould(int steps, long micros, long grain) {
        for (int seed = 0; seed < HISTORIES; seed++) {
            redis.advance(ofDays(1));
            new History(seed, grain).play(steps, micros);
        }
    }

    private static final class History {

        private static final long PERMITS = 300;

        private final ScriptedLimit limit = new ScriptedLimit(redis, PERMITS + "/s sliding-window");
        private final NavigableMap<Long, Long> counted = new TreeMap<>();
        private final List<Mark> takes = new ArrayList<>();
        private final List<Mark> reports = new ArrayList<>();
        private final int seed;
        private final Random random;
        private final long grain;

        History(int seed, long grain) {
            this.seed = seed;
            this.random = new Random(seed);
            this.grain = grain;
        }

        void play(int mostSteps, long longestPause) {
            for (int round = 0; round < 150; round++) {
                redis.advance(Duration.of(upTo(random.nextInt(60) == 0 ? 1_500_000 : longestPause), MICROS));
                counted.headMap(limit.now() - limit.period(), true).clear();
                List<Step> steps = new ArrayList<>();
                // Spells of mostly refunds leave long runs of cancelled entries.
                int refunds = round % 50 < 40 ? 25 : 95;
                for (int i = random.nextInt(mostSteps + 1); i > 0; i--) {
                    steps.add(random.nextInt(100) < refunds ? takeBack() : use());
                }
                long cost = 1 + random.nextLong(PERMITS);
                check(limit.run(steps, cost), cost, "seed " + seed + ", round " + round);
            }
        }

        private long upTo(long micros) {
            return random.nextLong(micros / grain + 1) * grain;
        }

        private Step use() {
            long permits = 1 + random.nextLong(4);
            if (random.nextInt(5) < seed % 4) {
                long at = limit.now() + 100_000 - upTo(1_200_000);
                long time = Math.min(at, limit.now());
                reports.add(new Mark(time, permits));
                count(time, permits);
                return chargeAt(permits, at);
            }
            long last = counted.isEmpty() ? 0 : counted.lastKey();
            long at = random.nextInt(4) == 0 ? limit.now() : Math.max(limit.now(), last) + upTo(300);
            // Which entry a refund finds for a call that was logged late is compared with Java elsewhere.
            if (at >= last) {
                takes.add(new Mark(at, permits));
            }
            count(Math.max(at, last), permits);
            return spend(permits, at);
        }

        private Step takeBack() {
            boolean ofTake = random.nextBoolean();
            List<Mark> from = ofTake ? takes : reports;
            if (from.isEmpty()) {
                return chargeAt(0, limit.now());
            }
            Mark mark = from.remove(random.nextInt(from.size()));
            long permits = random.nextInt(4) > 0 ? mark.permits() : 1 + random.nextLong(mark.permits());
            count(mark.time(), -permits);
            return ofTake ? limit.refund(permits, mark.permits(), mark.time()) : chargeAt(-permits, mark.time());
        }

        private void count(long time, long permits) {
            if (time + limit.period() > limit.now()) {
                counted.merge(time, permits, (before, more) -> before + more == 0 ? null : before + more);
            }
        }

        private long countedAfter(long time) {
            return counted.tailMap(time, false).values().stream()
                    .mapToLong(Long::longValue)
                    .sum();
        }

        private Duration untilAtMost(long permits) {
            long left = countedAfter(0);
            long at = limit.now();
            for (Map.Entry<Long, Long> entry : counted.entrySet()) {
                at = left > permits ? entry.getKey() + limit.period() : at;
                left -= entry.getValue();
            }
            return Duration.of(at - limit.now(), MICROS);
        }

        private void check(Reading reading, long cost, String where) {
            assertThat(reading.remaining()).as(where).isEqualTo(PERMITS - countedAfter(0));
            assertThat(reading.untilFits()).as(where).isEqualTo(untilAtMost(PERMITS - cost));
            assertThat(reading.untilFresh()).as(where).isEqualTo(untilAtMost(0));
            assertThat(reading.exact()).as(where).isEqualTo(counted.size() <= 16);
            assertThat(reading.marks()).as(where).hasSizeLessThanOrEqualTo(16);
            assertThat(reading.marks()).map(Mark::time).as(where).isSorted().doesNotHaveDuplicates();
            long left = countedAfter(0);
            for (Mark mark : reading.marks()) {
                left -= mark.permits();
                assertThat(mark.permits()).as(where).isPositive();
                assertThat(mark.time()).as(where).isLessThanOrEqualTo(counted.lastKey());
                assertThat(left).as(where).isGreaterThanOrEqualTo(countedAfter(mark.time()));
                if (reading.exact()) {
                    assertThat(counted).as(where).containsEntry(mark.time(), mark.permits());
                }
            }
            assertThat(left).as(where).isZero();
        }
    }
}
