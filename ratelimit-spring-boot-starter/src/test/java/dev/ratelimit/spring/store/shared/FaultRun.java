package dev.ratelimit.spring.store.shared;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toMap;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.shared.FaultSchedule.Staged;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The outcome of running two instances through the faults of one seed. */
record FaultRun(long seed, List<Staged> faults, List<KeyHistory> keys, List<LostCall> lost, long keysWithHolds) {

    /** Only a run that is going to fail waits so long. */
    private static final Duration LONGEST_CATCH_UP = Duration.ofSeconds(30);

    /** A key shows its whole count under a limit that it cannot have reached. */
    private static final long HIGH_LIMIT = 100_000;

    /** Leaves the logs and the records of the instances in a folder. */
    static FaultRun of(StoreKind kind, List<FaultSchedule.Fault> faults, long seed, int rounds, Path folder)
            throws Exception {
        long hours = Client.longPeriodHours();
        try (Instances owner = new Instances()) {
            StoreFixture store = owner.own(kind.openForFaults());
            List<TrafficJvm> instances = new ArrayList<>();
            for (int number = 0; number < 2; number++) {
                instances.add(owner.own(new TrafficJvm(number, kind, store.address(), hours, folder)));
            }
            FaultSchedule schedule = new FaultSchedule(seed, faults, store, instances);
            for (int round = 0; round < rounds; round++) {
                schedule.runRound();
            }
            for (TrafficJvm instance : instances) {
                instance.stopClients();
            }
            Instance auditor = owner.on(kind, store.address(), Instances.AMPLE);
            Map<Client, Keyspace> keyspaces =
                    Client.ALL.stream().collect(toMap(client -> client, client -> auditor.open(client.options())));

            long deadline = System.nanoTime() + LONGEST_CATCH_UP.toNanos();
            while (store.keysWithHolds() > 0 && deadline - System.nanoTime() > 0) {
                Traffic.sleep(100);
            }
            long keysWithHolds = store.keysWithHolds();
            List<KeyHistory> keys = audit(instances, keyspaces, hours);
            while (keys.stream().anyMatch(KeyHistory::isMiscounted) && deadline - System.nanoTime() > 0) {
                Traffic.sleep(500);
                keys = audit(instances, keyspaces, hours);
            }
            return new FaultRun(seed, schedule.staged, keys, lostBy(instances), keysWithHolds);
        }
    }

    private static List<LostCall> lostBy(List<TrafficJvm> instances) {
        return instances.stream().flatMap(instance -> instance.lost.stream()).toList();
    }

    private static List<KeyHistory> audit(List<TrafficJvm> instances, Map<Client, Keyspace> keyspaces, long hours)
            throws IOException {
        for (TrafficJvm instance : instances) {
            instance.read();
        }
        Map<String, Long> lost = lostBy(instances).stream().collect(groupingBy(LostCall::fingerprint, counting()));
        List<KeyHistory> keys = new ArrayList<>();
        instances.stream()
                .flatMap(instance -> instance.attempts.stream())
                .collect(groupingBy(Attempt::key, TreeMap::new, toList()))
                .forEach((key, attempts) -> {
                    Client client = attempts.get(0).client();
                    Decision look = Calls.peek(keyspaces.get(client), key, client.limits(HIGH_LIMIT, hours), 1);
                    long lostCalls = lost.getOrDefault(Fingerprint.of(key), 0L);
                    keys.add(new KeyHistory(
                            client, key, attempts, lostCalls, HIGH_LIMIT - look.remaining(), !look.allowed()));
                });
        return keys;
    }

    List<Attempt> attempts() {
        return keys.stream().flatMap(key -> key.attempts().stream()).toList();
    }

    long outageAdmissions() {
        return attempts().stream().filter(Attempt::isOutageAdmission).count();
    }

    @Override
    public String toString() {
        return "-Dfault.seed=%d: %d faults, %d calls on %d keys, %d admitted without the store, %d lost, counts off by %d"
                .formatted(
                        seed,
                        faults.size(),
                        attempts().size(),
                        keys.size(),
                        outageAdmissions(),
                        lost.size(),
                        keys.stream()
                                .filter(key -> key.client().habit() != Client.Habit.STEADY)
                                .mapToLong(key -> Math.abs(key.stored() - key.admitted()))
                                .sum());
    }
}
