package dev.ratelimit.spring.store.shared;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.shared.Client.Habit;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;

/**
 * The program in a {@link TrafficJvm}: an instance that serves every {@link Client} and records their calls. The first
 * byte of input stops the clients, and the end of the input ends the program, so that it does not outlive the test.
 */
final class Traffic {

    static final String STOPPED = "stopped";

    private static final Duration TIMEOUT = Duration.ofMillis(250);
    private static final long PASSWORD_CHECK_MILLIS = 20;

    /** For each key on each instance. Together they stay below the limit. */
    private static final int WRONG_PASSWORDS = 4;

    private final int instance;
    private final long longPeriodHours;
    private final PrintStream record;
    private final Instance store;
    private volatile boolean stopped;

    private Traffic(int instance, StoreKind kind, String address, long longPeriodHours, PrintStream record) {
        this.instance = instance;
        this.longPeriodHours = longPeriodHours;
        this.record = record;
        store = new Instances().on(kind, address, TIMEOUT);
        store.onFailure(
                (calls, error) -> LostCall.of(instance, calls, error).forEach(lost -> record.println(lost.line())));
    }

    /** Takes the instance's number, the store's kind and address, {@link Client#longPeriodHours} and the file to record in. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        new Traffic(
                        Integer.parseInt(arguments[0]),
                        StoreKind.valueOf(arguments[1]),
                        arguments[2],
                        Long.parseLong(arguments[3]),
                        new PrintStream(arguments[4], UTF_8))
                .run();
        Runtime.getRuntime().halt(0);
    }

    private void run() throws IOException, InterruptedException {
        List<Thread> threads = Client.ALL.stream()
                .map(client -> new Thread(() -> serve(client)))
                .toList();
        threads.forEach(Thread::start);
        System.in.read();
        stopped = true;
        for (Thread thread : threads) {
            thread.join();
        }
        record.println(STOPPED);
        System.in.readAllBytes();
    }

    private void serve(Client client) {
        Keyspace keys = store.open(client.options());
        Limits limits = client.limits(client.habit().permits, longPeriodHours);
        boolean isLogin = client.habit() == Habit.LOGIN;
        String key = "";
        for (int calls = 0; !stopped; calls++) {
            String next = client.key(instance, System.currentTimeMillis());
            calls = next.equals(key) ? calls : 0;
            key = next;
            long hold = isLogin ? Operation.newId() : 0;
            long began = Attempt.now();
            Result result =
                    Calls.lone(new Acquire(keys, keys.id(key), Acquire.Intent.TAKE, limits, 1, 0, 0, hold, 0, 0));
            boolean counts = result.isGrant() && (!isLogin || (calls % 5 == 0 && calls / 5 < WRONG_PASSWORDS));
            if (isLogin && result.isGrant()) {
                sleep(PASSWORD_CHECK_MILLIS);
                Calls.settle(result, counts ? 1 : 0);
            }
            boolean byStore = result.spending() != null;
            long remaining = result.decision().remaining();
            record.println(new Attempt(
                            instance, client, key, began, Attempt.now(), result.status(), byStore, counts, remaining)
                    .line());
            sleep(client.habit().gapMillis);
        }
    }

    static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }
}
