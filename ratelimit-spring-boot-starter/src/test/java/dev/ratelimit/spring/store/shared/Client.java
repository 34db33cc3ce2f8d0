package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Locale;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** One client of {@link FaultTest}. Each instance has a thread for it, which makes one call at a time. */
record Client(Habit habit, Algorithm algorithm) {

    static final List<Client> ALL = Stream.of(Habit.values())
            .flatMap(habit -> Stream.of(Algorithm.values())
                    .filter(algorithm -> algorithm != Algorithm.LEAKY_BUCKET)
                    .map(algorithm -> new Client(habit, algorithm)))
            .toList();

    /** Keys are replaced this often, so that faults find them new, partly spent and exhausted. */
    private static final long KEY_LIFE_MILLIS = 2000;

    enum Habit {
        /** Asks both instances for twice its limit in all. */
        GREEDY(40, 50),
        /** Asks one instance for twice its limit. */
        GREEDY_ON_ONE(20, 50),
        /** Keeps one key through all faults, and does not reach its limit. */
        LASTING(20_000, 70),
        /** Uses two thirds of a limit per second. */
        STEADY(20, 150),
        /** Logs in under count-only, with fewer wrong passwords than its limit. */
        LOGIN(10, 70);

        final long permits;

        /** From an answer to the next call, so that no pause or timeout can bunch the calls. */
        final long gapMillis;

        Habit(long permits, long gapMillis) {
            this.permits = permits;
            this.gapMillis = gapMillis;
        }

        String policyPrefix() {
            return name().toLowerCase(Locale.ROOT).replace("_", "");
        }
    }

    /** Returns a period in which no permit refills during a run, and whose present window outlasts the run. */
    static long longPeriodHours() {
        long hour = Duration.ofMillis(System.currentTimeMillis()).toHours();
        return LongStream.iterate(8001, hours -> hours + 2)
                .filter(hours -> hours - hour % hours > 24)
                .findFirst()
                .orElseThrow();
    }

    StoreOptions options() {
        Duration ban = staysWithinLimit() ? Duration.ofHours(1) : Duration.ZERO;
        return new StoreOptions(
                habit.policyPrefix() + ALL.indexOf(this),
                0,
                ban.toNanos() == 0 ? List.of() : List.of(ban.toNanos()),
                0,
                habit == Habit.LOGIN,
                0,
                OnStoreFailure.LOCAL);
    }

    boolean staysWithinLimit() {
        return habit == Habit.STEADY || habit == Habit.LOGIN;
    }

    Limits limits(long permits, long longPeriodHours) {
        String period = habit == Habit.STEADY ? "1s" : longPeriodHours + "h";
        return Limits.parse(permits + "/" + period, algorithm, ZoneOffset.UTC);
    }

    /** Returns the key in use at a time. The clients change theirs at different moments. */
    String key(int instance, long millis) {
        long turn = (millis + ALL.indexOf(this) * KEY_LIFE_MILLIS / 4) / KEY_LIFE_MILLIS;
        String name = (habit + "/" + algorithm).toLowerCase(Locale.ROOT);
        return switch (habit) {
            case LASTING, STEADY -> name;
            case GREEDY, LOGIN -> name + "/" + turn;
            case GREEDY_ON_ONE -> name + "/" + turn + "/" + instance;
        };
    }
}
