package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.shared.Traffic.sleep;

import dev.ratelimit.spring.store.shared.Client.Habit;
import dev.ratelimit.spring.support.Relay.State;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/**
 * Stages faults. The seed decides their order, their victims and how long they last at least. An outage goes on until
 * it has been noticed, and the next fault waits for the recovery, so a slow machine only makes a round longer.
 */
final class FaultSchedule {

    enum Fault {
        PAUSE(false),
        /** Ends about when calls time out, so that the store still runs those that it finds. */
        SHORT_FREEZE(false),
        FREEZE(false),
        LATE_REPLIES(false),
        KILL(true),
        DROPPED_CONNECTION(true),
        LOST_REQUESTS(true),
        LOST_REPLIES(true);

        final boolean cutsConnections;

        Fault(boolean cutsConnections) {
            this.cutsConnections = cutsConnections;
        }
    }

    /** A fault with the times at which it began and ended, and at which both instances were using the store again. */
    record Staged(Fault fault, List<Integer> victims, long began, long ended, long recovered) {}

    final List<Staged> staged = new ArrayList<>();

    private final Random random;
    private final List<Fault> kinds;
    private final StoreFixture store;
    private final List<TrafficJvm> instances;

    FaultSchedule(long seed, List<Fault> kinds, StoreFixture store, List<TrafficJvm> instances) {
        this.random = new Random(seed);
        this.kinds = kinds;
        this.store = store;
        this.instances = instances;
    }

    /** Stages each kind of fault once. */
    void runRound() {
        List<Fault> faults = new ArrayList<>(kinds);
        Collections.shuffle(faults, random);
        awaitRecovery();
        for (Fault fault : faults) {
            sleep(random.nextInt(400));
            TrafficJvm one = instances.get(random.nextInt(instances.size()));
            long began = Attempt.now();
            List<TrafficJvm> victims = stage(fault, one);
            long ended = Attempt.now();
            awaitRecovery();
            staged.add(
                    new Staged(fault, victims.stream().map(jvm -> jvm.number).toList(), began, ended, Attempt.now()));
        }
    }

    private List<TrafficJvm> stage(Fault fault, TrafficJvm one) {
        switch (fault) {
            case PAUSE -> pause(one, random.nextInt(600, 1200));
            case SHORT_FREEZE -> {
                store.server().freeze();
                sleep(random.nextInt(270, 450));
                store.server().thaw();
                return instances;
            }
            case FREEZE -> {
                store.server().freeze();
                endure(instances, random.nextInt(1500, 2000));
                store.server().thaw();
                return instances;
            }
            case KILL -> {
                store.server().kill();
                endure(instances, random.nextInt(800, 1800));
                store.server().restart();
                return instances;
            }
            case LATE_REPLIES -> disturb(one, State.DELAYING_REPLIES, random.nextInt(300, 700));
            case DROPPED_CONNECTION -> disturb(one, State.DOWN, random.nextInt(300, 1500));
            case LOST_REQUESTS -> loseCalls(one, State.LOSING_REQUESTS);
            case LOST_REPLIES -> loseCalls(one, State.LOSING_REPLIES);
        }
        return List.of(one);
    }

    private static void pause(TrafficJvm instance, long millis) {
        instance.pause();
        sleep(millis);
        instance.resume();
    }

    private void disturb(TrafficJvm victim, State state, long millis) {
        victim.relay.become(state);
        endure(List.of(victim), millis);
        victim.relay.become(State.WORKING);
    }

    /** Loses a hold or its settlement twice, then an ordinary call, and then the catch-up after that. */
    private void loseCalls(TrafficJvm victim, State state) {
        for (int i = 0; i < 2; i++) {
            lose(victim, state, Habit.LOGIN.policyPrefix());
            victim.relay.become(State.WORKING);
            awaitRecovery();
        }
        lose(victim, state, Habit.GREEDY.policyPrefix());
        lose(victim, state, Habit.LASTING.policyPrefix());
        victim.relay.become(State.WORKING);
    }

    private void lose(TrafficJvm victim, State state, String trigger) {
        victim.relay.become(state, store.writeTo(trigger));
        Instances.eventually().alias(state.name()).until(victim.relay::hasLost);
        endure(List.of(victim), 0);
    }

    /** Lets an outage last, now and then with a pause of an instance in it. */
    private void endure(List<TrafficJvm> victims, long millis) {
        long began = Attempt.now();
        if (millis > 0 && random.nextInt(3) == 0) {
            sleep(millis / 2);
            pause(instances.get(random.nextInt(instances.size())), millis / 2);
        } else {
            sleep(millis);
        }
        for (TrafficJvm victim : victims) {
            victim.awaitAttempt("an outage", attempt -> attempt.ended() > began && attempt.isOutageAdmission());
        }
    }

    private void awaitRecovery() {
        long since = Attempt.now();
        for (TrafficJvm instance : instances) {
            instance.awaitAttempt("an answer of the store", attempt -> attempt.began() > since && attempt.byStore());
        }
    }
}
