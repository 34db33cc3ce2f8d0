package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.support.GatedTime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WaitingRoomTest extends DecisionPath {

    private final Policy busy = policy("busy", "1/s").maxWait(100).add();
    private final Policy quiet = policy("quiet", "1/s").maxWait(100).add();
    private final List<CompletableFuture<RateLimitExceededException>> waiters = new ArrayList<>();

    @Override
    int places() {
        return 50;
    }

    /** Sends requests one after another, and returns how many of them now wait. */
    private int queue(int requests, IntFunction<Caller> callers, Policy... asked) {
        int before = waiters.size();
        for (int i = 0; i < requests; i++) {
            Caller caller = callers.apply(i);
            AtomicReference<Thread> thread = new AtomicReference<>();
            var request = served(() -> {
                thread.set(Thread.currentThread());
                asked[0].limiter().tryAcquire(caller.user());
                return admit(caller, asked);
            });
            GatedTime.until(() -> request.isDone() || isAsleep(thread.get()));
            if (request.isDone()) {
                assertThat(request.join().decision().retryAfter()).hasSeconds(1);
            } else {
                waiters.add(request);
            }
        }
        return waiters.size() - before;
    }

    private static boolean isAsleep(Thread thread) {
        return thread != null
                && Stream.of(thread.getStackTrace())
                        .anyMatch(frame -> frame.getMethodName().equals("sleepUntil"));
    }

    private void assertThatAllWaitersPass() {
        time.advance(Duration.ofSeconds(100));
        assertThat(waiters).map(CompletableFuture::join).containsOnlyNulls();
        waiters.clear();
    }

    @Test
    void oneKeyGetsHalfOfThePlacesAndOthersStillWait() {
        assertThat(queue(60, i -> ANN, busy)).isEqualTo(25);

        assertThat(queue(4, i -> BOB, quiet)).isEqualTo(4);
        assertThat(queue(4, i -> BOB, busy)).isEqualTo(4);
        assertThatAllWaitersPass();
    }

    @Test
    void aKeyGetsNoMorePlacesForBeingUnderSeveralQueues() {
        assertThat(queue(60, i -> ANN, busy, quiet)).isEqualTo(25);
    }

    @Test
    void aPlaceCountsAgainstThePolicyThatHasTheQueue() {
        busy.limiter().tryAcquire("ann");
        queue(30, i -> ANN, policy("plain", "1000/s").add(), busy);

        assertThat(queue(1, i -> ANN, busy)).isZero();
    }

    @Test
    void onePolicyLeavesPlacesForAnotherHoweverManyKeysItHas() {
        assertThat(queue(60, i -> user("user" + i), busy)).isEqualTo(44);

        assertThat(queue(2, i -> BOB, quiet)).isEqualTo(2);
        assertThatAllWaitersPass();
    }

    @ParameterizedTest
    @CsvSource({"0, 0", "1, 1", "2, 1", "8, 7"})
    void aPolicyTakesTheLastPlaceOfASmallRoomOnlyIfItHasNoOther(int places, long taken) {
        WaitingRoom room = new WaitingRoom(places);

        assertThat(served(() -> IntStream.range(0, 10)
                                .mapToObj(i -> room.enter(claim(busy, user("user" + i), 1), Waiting.ON_THREAD))
                                .filter(Objects::nonNull)
                                .count())
                        .join())
                .isEqualTo(taken);
    }

    @Test
    void placesAreFreeAgainOnceTheirCallersHavePassed() {
        queue(30, i -> ANN, busy);
        assertThatAllWaitersPass();

        assertThat(queue(30, i -> ANN, busy)).isEqualTo(25);
    }

    @Test
    void threadsThatAreNotTheServersAllWaitAndTakeNoPlace() {
        Policy jobs = policy("jobs", "5/s").maxWait(30).add();
        Stream.generate(() -> aside(() -> admit(ANN, jobs))).limit(80).forEach(waiters::add);
        time.awaitSleepers(75);

        assertThat(queue(30, i -> ANN, busy)).isEqualTo(25);
        assertThatAllWaitersPass();
    }

    @Test
    void callersThatWaitForUndecidedRequestsNeedPlacesToo() {
        Policy login = policy("login", "1/h").countOnly("401").add();
        admitted(ANN, login);

        assertThat(queue(30, i -> ANN, login)).isEqualTo(25);
    }
}
