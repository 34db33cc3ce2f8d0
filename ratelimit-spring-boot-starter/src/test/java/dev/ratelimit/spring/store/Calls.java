package dev.ratelimit.spring.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Result.Status;
import java.util.List;
import java.util.Random;

/** Calls to a store that wait for their answers. Under a policy that has holds, permits are held until settled. */
public final class Calls {

    private static final Random HOLD_IDS = new Random(1);

    private Calls() {}

    public static Acquire request(Keyspace keys, String key, Intent intent, Limits limits, long cost, long maxWait) {
        long hold = keys.options.hasHolds() && intent != Intent.PEEK ? newHold() : 0;
        return new Acquire(keys, keys.id(key), intent, limits, cost, maxWait, maxWait, hold, 0, 0);
    }

    public static long newHold() {
        return HOLD_IDS.nextLong(1, 1L << 52);
    }

    public static List<Result> run(Acquire... requests) {
        return new Call(List.of(), List.of(requests)).execute().join();
    }

    public static Result lone(Acquire request) {
        return run(request).get(0);
    }

    public static Result take(Keyspace keys, String key, Limits limits) {
        return take(keys, key, limits, 1);
    }

    public static Result take(Keyspace keys, String key, Limits limits, long cost) {
        return lone(request(keys, key, Intent.TAKE, limits, cost, 0));
    }

    public static Result queue(Keyspace keys, String key, Limits limits, long maxWait) {
        return lone(request(keys, key, Intent.TAKE, limits, 1, maxWait));
    }

    public static Decision peek(Keyspace keys, String key, Limits limits, long cost) {
        return lone(request(keys, key, Intent.PEEK, limits, cost, 0)).decision();
    }

    public static boolean allows(Keyspace keys, String key, Limits limits) {
        return take(keys, key, limits).decision().allowed();
    }

    public static long remaining(Keyspace keys, String key, Limits limits) {
        return peek(keys, key, limits, 0).remaining();
    }

    public static void settle(Result grant, long permits) {
        assertThat(grant.status()).isEqualTo(Status.GRANTED);
        Call.settling(List.of(new Change.Settle(grant, permits))).execute().join();
    }

    public static void refund(Result grant) {
        settle(grant, 0);
    }

    public static void keep(Result grant) {
        settle(grant, grant.permits());
    }

    public static void reset(Keyspace keys, String key) {
        Call.of(new Change.Reset(keys, keys.id(key))).execute().join();
    }
}
