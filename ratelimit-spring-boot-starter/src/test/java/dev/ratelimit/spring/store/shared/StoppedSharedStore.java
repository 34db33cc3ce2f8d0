package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.StoppedStore;
import dev.ratelimit.spring.store.Store;
import java.time.Duration;

/** A real shared store on a stopped clock, with a first instance. */
public class StoppedSharedStore extends StoppedStore {

    public final StoreFixture fixture;
    public final Instance store;

    private final Keyspace idle;

    public StoppedSharedStore(StoreFixture fixture) {
        this.fixture = instances.own(fixture);
        fixture.setClock(time.epochNanos());
        store = anotherInstance(time);
        idle = store.open(options());
    }

    public final Instance anotherInstance(TimeSource clock) {
        return instances.on(fixture.onStoppedClock(clock), Instances.AMPLE, clock);
    }

    @Override
    public final Store store() {
        return store.shared;
    }

    @Override
    public final void advance(Duration step) {
        fixture.setClock(time.epochNanos() + step.toNanos());
        time.advance(step);
    }

    @Override
    public final void advanceRenewing(Duration total) {
        long longestStep = SharedStore.HOLD_LIFE.toNanos() / 3;
        for (long left = total.toNanos(); left > 0; left -= longestStep) {
            advance(Duration.ofNanos(Math.min(left, longestStep)));
            Housekeeping.run(store.shared);
            // This call leaves behind the renewals of its shard, and those of other shards are under way by then.
            remaining(idle, "key", limits("1/s"));
            store.awaitReplies();
        }
    }
}
