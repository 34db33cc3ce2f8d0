package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How far the calls that count can exceed a limit while other calls are given back. */
class GiveBackSlackTest {

    private static final String BUCKET = "10/10s";
    private static final long BURST = 10;
    private static final long NANOS_PER_PERMIT = 1_000_000_000;
    private static final int SEEDS = 300;

    @ParameterizedTest
    @CsvSource({"token-bucket, 15", "fixed-window, 10", "sliding-window, 10", "sliding-counter, 10"})
    void onlyATokenBucketReturnsPermitsThatHaveAlreadyRefilled(String algorithm, int admittedAtOnce) {
        String limit = BUCKET + " " + algorithm;
        Client client = new Client();
        List<Decision> held =
                IntStream.range(0, 10).mapToObj(i -> client.take(limit, 1)).toList();
        held.subList(0, 5).forEach(granted -> client.giveBack(limit, 1, granted));
        client.advanceMillis(5000);

        long admitted = drain(client, limit);
        held.subList(5, 10).forEach(granted -> client.giveBack(limit, 1, granted));

        assertThat(admitted + drain(client, limit)).isEqualTo(admittedAtOnce);
    }

    @Test
    void aBucketExceedsItsLimitByNoMoreThanWasHeldWhenTheSpanBegan() {
        long worst = Long.MIN_VALUE;
        for (int seed = 0; seed < SEEDS; seed++) {
            List<Counted> calls = play(seed, Integer.MAX_VALUE);
            for (int first = 0; first < calls.size(); first++) {
                long excess = excess(calls.subList(first, calls.size()));
                assertThat(excess).as("seed %d", seed).isLessThanOrEqualTo(calls.get(first).held * NANOS_PER_PERMIT);
                worst = Math.max(worst, excess);
            }
        }
        assertThat(worst).as("the histories reach the slack").isPositive();
    }

    @Test
    void aBucketKeepsItsLimitWhileOneCallAtATimeIsHeld() {
        for (int seed = 0; seed < SEEDS; seed++) {
            List<Counted> calls = play(seed, 1);
            assertThat(IntStream.range(0, calls.size()).mapToLong(first -> excess(calls.subList(first, calls.size()))))
                    .as("seed %d", seed)
                    .isNotEmpty()
                    .allMatch(excess -> excess <= 0);
        }
    }

    private static long drain(Client client, String limit) {
        return LongStream.range(0, 2 * BURST)
                .filter(i -> client.take(limit, 1).allowed())
                .count();
    }

    /** Permits that were taken for good at a moment when {@code held} others were waiting to be given back. */
    private record Counted(long at, long permits, long held) {}

    private record Hold(long cost, Decision granted) {}

    private static List<Counted> play(int seed, int mostHolds) {
        Random random = new Random(seed);
        Client client = new Client();
        List<Hold> holds = new ArrayList<>();
        List<Counted> calls = new ArrayList<>();
        for (int step = 0; step < 200; step++) {
            int move = random.nextInt(10);
            if (move == 0) {
                long held = holds.stream().mapToLong(Hold::cost).sum();
                calls.add(new Counted(client.now(), drain(client, BUCKET), held));
            } else if (move <= 2) {
                client.advanceMillis(random.nextInt(8000));
            } else if (move <= 5 && !holds.isEmpty()) {
                Hold hold = holds.remove(random.nextInt(holds.size()));
                client.giveBack(BUCKET, hold.cost, hold.granted);
            } else if (holds.size() < mostHolds) {
                long cost = random.nextLong(1, 5);
                Decision decision = client.take(BUCKET, cost);
                if (decision.allowed()) {
                    holds.add(new Hold(cost, decision));
                }
            }
        }
        return calls;
    }

    /** Returns the most by which a span from the first call exceeds the burst plus its refill, as time to refill. */
    private static long excess(List<Counted> calls) {
        long permits = 0;
        long worst = Long.MIN_VALUE;
        for (Counted call : calls) {
            permits += call.permits;
            worst = Math.max(worst, (permits - BURST) * NANOS_PER_PERMIT - (call.at - calls.get(0).at));
        }
        return worst;
    }
}
