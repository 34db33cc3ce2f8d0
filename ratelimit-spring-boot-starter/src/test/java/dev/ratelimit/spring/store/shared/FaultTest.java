package dev.ratelimit.spring.store.shared;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.shared.Client.Habit;
import dev.ratelimit.spring.store.shared.FaultSchedule.Fault;
import dev.ratelimit.spring.store.shared.FaultSchedule.Staged;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.opentest4j.TestAbortedException;
import org.springframework.util.FileSystemUtils;

/**
 * Two instances under {@code on-store-failure: local} serve continuous traffic through a random schedule of faults.
 *
 * <p>The system property {@code fault.seed} repeats a schedule, though not its exact timing. {@code fault.seeds} and
 * {@code fault.rounds} make the test longer, and {@code fault.everyStore} runs it on more than Redis and H2. Each instance's log and calls are left in {@code target/fault}.
 */
@ParameterizedClass
@MethodSource("stores")
class FaultTest {

    private static final List<FaultRun> RUNS = new ArrayList<>();

    @Parameter
    StoreKind kind;

    static Stream<StoreKind> stores() {
        return StoreKind.withFaultProfile(
                List.of(StoreKind.REDIS, StoreKind.H2), StoreKind.POSTGRESQL, StoreKind.MARIADB, StoreKind.MEMCACHED);
    }

    /** A Memcached that is killed forgets every count. */
    private static List<Fault> faultsOf(StoreKind kind) {
        return Stream.of(Fault.values())
                .filter(fault -> fault != Fault.KILL || kind != StoreKind.MEMCACHED)
                .toList();
    }

    @BeforeParameterizedClassInvocation
    static void runThroughFaults(StoreKind kind) throws Exception {
        RUNS.clear();
        Path records = Path.of("target", "fault", kind.name().toLowerCase(Locale.ROOT));
        FileSystemUtils.deleteRecursively(records);
        long first = Long.getLong("fault.seed", ThreadLocalRandom.current().nextLong(1_000_000_000));
        for (long seed = first; seed < first + Integer.getInteger("fault.seeds", 1); seed++) {
            Path folder = Files.createDirectories(records.resolve(String.valueOf(seed)));
            try {
                FaultRun run = FaultRun.of(kind, faultsOf(kind), seed, Integer.getInteger("fault.rounds", 1), folder);
                RUNS.add(run);
                System.out.println(run);
                run.faults().forEach(System.out::println);
            } catch (TestAbortedException skipped) {
                throw skipped;
            } catch (Exception | AssertionError e) {
                throw new AssertionError("-Dfault.seed=" + seed + " did not run to its end", e);
            }
        }
    }

    @Test
    void anInstanceAdmitsWithoutTheStoreAtMostWhatItLastKnewToBeLeft() {
        assertNoKey(key -> isGreedy(key) && Math.max(key.excessInOutages(0), key.excessInOutages(1)) > key.lost());
    }

    @Test
    void theStoreAdmitsNoMoreOnceItHasHeardThatTheLimitIsSpent() {
        assertNoKey(key -> isGreedy(key) && key.excessOfStore() > key.lost());
    }

    @Test
    void aKeyThatOneInstanceServesGetsNoMoreThanItsLimit() {
        assertNoKey(key -> key.client().habit() == Habit.GREEDY_ON_ONE && key.admitted() > key.limit() + key.lost());
    }

    @Test
    void aKeyIsRefusedOnlyIfItGetsItsWholeLimit() {
        assertNoKey(key ->
                !key.client().staysWithinLimit() && key.wasRefused() && key.admitted() < key.limit() - key.lost());
    }

    @Test
    void aClientWithinItsLimitIsNeverRefusedOrBanned() {
        assertNoKey(key -> key.client().staysWithinLimit() && (key.wasRefused() || key.endsRefused()));
    }

    @Test
    void theStoreEndsUpWithWhatWasAdmittedButForTheLostCalls() {
        assertNoKey(KeyHistory::isMiscounted);
    }

    @Test
    void noHoldIsLeftBehind() {
        for (FaultRun run : RUNS) {
            assertThat(run.keysWithHolds()).as("%s", run).isZero();
        }
    }

    @Test
    void onlyACutConnectionLosesCallsAndFewOfThem() {
        for (FaultRun run : RUNS) {
            assertThat(run.lost())
                    .as("%s", run)
                    .allMatch(lost -> run.faults().stream().anyMatch(staged -> explains(staged, lost)))
                    .hasSizeLessThan((int) run.outageAdmissions() / 5);
        }
    }

    @Test
    void everyFaultIsFeltByItsVictims() {
        for (FaultRun run : RUNS) {
            assertThat(run.faults()).extracting(Staged::fault).as("%s", run).containsAll(faultsOf(kind));
            List<Attempt> attempts = run.attempts();
            assertThat(run.faults())
                    .as("%s", run)
                    // An instance that is slow itself may rightly sit a short freeze out.
                    .filteredOn(staged -> staged.fault() != Fault.SHORT_FREEZE)
                    .allMatch(staged -> staged.victims().stream().allMatch(victim -> isFelt(staged, victim, attempts)));
        }
    }

    @Test
    void everyClientIsServedWithoutTheStoreAndTheGreedyAreRefusedThen() {
        for (FaultRun run : RUNS) {
            List<Attempt> withoutStore = run.attempts().stream()
                    .filter(attempt -> !attempt.byStore())
                    .toList();
            assertThat(withoutStore.stream()
                            .filter(Attempt::counts)
                            .map(Attempt::client)
                            .distinct())
                    .as("%s", run)
                    .containsAll(Client.ALL);
            assertThat(run.keys())
                    .as("%s", run)
                    .anyMatch(key -> key.count(Attempt::isOutageAdmission) > 0
                            && key.count(attempt -> !attempt.byStore() && attempt.status() == Status.REFUSED) > 0);
        }
    }

    private static void assertNoKey(Predicate<KeyHistory> isWrong) {
        for (FaultRun run : RUNS) {
            assertThat(run.keys().stream().filter(isWrong)).as("%s", run).isEmpty();
        }
    }

    private static boolean isGreedy(KeyHistory key) {
        return key.client().habit() == Habit.GREEDY || key.client().habit() == Habit.GREEDY_ON_ONE;
    }

    /** The clients of databases and of Memcached cut a connection themselves when it has been silent for 3 seconds. */
    private boolean explains(Staged staged, LostCall lost) {
        boolean isGivenUp = kind != StoreKind.REDIS && staged.ended() - staged.began() > 3_000_000;
        return (staged.fault().cutsConnections || isGivenUp)
                && staged.victims().contains(lost.instance())
                && lost.at() >= staged.began()
                && lost.at() <= staged.recovered();
    }

    /** A pause shows as half a second in which no call ends, and any other fault as an admission without the store. */
    private static boolean isFelt(Staged staged, int victim, List<Attempt> attempts) {
        List<Attempt> during = attempts.stream()
                .filter(attempt -> attempt.instance() == victim)
                .filter(attempt -> attempt.ended() > staged.began() && attempt.ended() < staged.ended())
                .toList();
        if (staged.fault() != Fault.PAUSE) {
            return during.stream().anyMatch(Attempt::isOutageAdmission);
        }
        long previous = staged.began();
        for (long ended : during.stream().map(Attempt::ended).sorted().toList()) {
            if (ended - previous > 500_000) {
                return true;
            }
            previous = ended;
        }
        return staged.ended() - previous > 500_000;
    }
}
