package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.support.EventLoops;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/**
 * Sends calls to the store. A call leaves at once while few round trips to its shard are under way. Those that arrive
 * when there are enough leave together in the next, in order.
 *
 * <p>The further away the store is, the more round trips may be under way, so that nobody waits out another's. Close
 * by, a wait is short and larger batches cost the store less.
 */
final class Batcher {

    /** Keeps one round trip from holding the store for more than about a millisecond. */
    private static final int LARGEST_BATCH = 128;

    private static final int LONGEST_QUEUE = 10_000;
    private static final int MOST_IN_FLIGHT = 64;

    /** A store that answers within this time is nearby, and gets one round trip at a time. */
    private static final long NEARBY_NANOS = TimeUnit.MICROSECONDS.toNanos(400);

    /** For any other, so many round trips may be under way that one can leave this often. */
    private static final long NANOS_PER_FLIGHT = TimeUnit.MICROSECONDS.toNanos(200);

    /** Beyond those, one leaves this often, or the first few callers of a crowd would keep all the rest waiting. */
    private static final long NANOS_BETWEEN_MORE_FLIGHTS = TimeUnit.MICROSECONDS.toNanos(100);

    private static final long LONGEST_GATHERING_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    /** Threads that stay awake take time from the JIT compiler, so none does during the first round trips. */
    private static final int WARM_UP = 10_000;

    private final Backend backend;
    private final CircuitBreaker breaker;

    /** Only the shards with a round trip under way. */
    private final Map<String, Lane> lanes = new HashMap<>();

    private final AtomicInteger waiting = new AtomicInteger();

    /** The fastest recent round trip. A slower one may only show that the store or this instance is busy. */
    private long distanceNanos = MOST_IN_FLIGHT * NANOS_PER_FLIGHT;

    private long roundTrips;
    private volatile boolean staysAwake;

    private record Pending(Call call, CompletableFuture<List<Result>> results) {}

    private static final class Lane {
        final Queue<Pending> queue = new ArrayDeque<>();
        int inFlight;
        long lastLeftAt;
    }

    Batcher(Backend backend, CircuitBreaker breaker) {
        this.backend = backend;
        this.breaker = breaker;
    }

    /** Queues a call whose operations share a shard. It fails with a {@link NoAnswerException}. */
    CompletableFuture<List<Result>> submit(Call call) {
        String shard = backend.shardOf(call.first());
        Pending pending = new Pending(call, new CompletableFuture<>());
        List<Pending> batch;
        synchronized (this) {
            if (isFull()) {
                return CompletableFuture.failedFuture(NoAnswerException.notSent());
            }
            Lane lane = lanes.computeIfAbsent(shard, unused -> new Lane());
            lane.queue.add(pending);
            waiting.incrementAndGet();
            batch = nextBatch(lane);
        }
        send(shard, batch);
        return pending.results;
    }

    boolean isFull() {
        return waiting.get() >= LONGEST_QUEUE;
    }

    private List<Pending> nextBatch(Lane lane) {
        if (lane.queue.isEmpty() || !mayLeave(lane)) {
            return List.of();
        }
        List<Pending> batch = new ArrayList<>(Math.min(lane.queue.size(), LARGEST_BATCH));
        for (int weight = 0; weight < LARGEST_BATCH && !lane.queue.isEmpty(); ) {
            weight += lane.queue.element().call.weight();
            batch.add(lane.queue.remove());
        }
        waiting.addAndGet(-batch.size());
        lane.inFlight++;
        lane.lastLeftAt = System.nanoTime();
        return batch;
    }

    private boolean mayLeave(Lane lane) {
        if (distanceNanos < NEARBY_NANOS || !backend.keepsOrder()) {
            return lane.inFlight == 0;
        }
        return lane.inFlight < distanceNanos / NANOS_PER_FLIGHT
                || (lane.inFlight < MOST_IN_FLIGHT
                        && System.nanoTime() - lane.lastLeftAt >= NANOS_BETWEEN_MORE_FLIGHTS);
    }

    private void send(String shard, List<Pending> batch) {
        if (batch.isEmpty()) {
            return;
        }
        List<Call> calls = new ArrayList<>(batch.size());
        batch.forEach(pending -> calls.add(pending.call));
        long start = System.nanoTime();
        RoundTrip<List<List<Result>>> trip = breaker.call(shard, again -> backend.send(shard, calls, again));
        var unused = trip.inTime.whenComplete((results, error) -> {
            long nanos = error == null ? System.nanoTime() - start : Long.MAX_VALUE;
            int callers = waiting.get() + batch.size();
            if (error == null && callers > 1 && backend.gathersCalls() && !EventLoops.isCurrent()) {
                answer(batch, results);
                gather(callers, nanos);
                send(shard, finish(shard, nanos));
            } else {
                send(shard, finish(shard, nanos));
                if (error == null) {
                    answer(batch, results);
                } else {
                    fail(batch, trip);
                }
            }
        });
    }

    private static void answer(List<Pending> batch, List<List<Result>> results) {
        for (int i = 0; i < batch.size(); i++) {
            batch.get(i).results.complete(results.get(i));
        }
    }

    private static void fail(List<Pending> batch, RoundTrip<List<List<Result>>> trip) {
        for (int i = 0; i < batch.size(); i++) {
            int position = i;
            var fate = trip.reply.thenApply(late -> late.get(position));
            batch.get(i).results.completeExceptionally(new NoAnswerException(fate));
        }
    }

    /** Lets the callers that were just answered ask again, or they would split in two halves that wait for each other. */
    private void gather(int callers, long roundTripNanos) {
        yieldUntil(
                () -> waiting.get() >= Math.min(callers, LARGEST_BATCH),
                Math.min(roundTripNanos / 2, LONGEST_GATHERING_NANOS));
    }

    /** Ends a round trip, and returns the batch that takes its place. */
    private synchronized List<Pending> finish(String shard, long nanos) {
        long driftedUp = distanceNanos + distanceNanos / 64 + 1;
        distanceNanos = Math.min(Math.min(nanos, driftedUp), MOST_IN_FLIGHT * NANOS_PER_FLIGHT);
        staysAwake = ++roundTrips > WARM_UP && distanceNanos < NEARBY_NANOS;
        Lane lane = Objects.requireNonNull(lanes.get(shard));
        lane.inFlight--;
        List<Pending> batch = nextBatch(lane);
        if (lane.inFlight == 0) {
            lanes.remove(shard);
            notifyAll();
        }
        return batch;
    }

    /** Yields for a moment if the store is nearby, where parking and waking a thread take as long as the round trip. */
    void stayAwakeFor(Future<?> results) {
        if (staysAwake && !results.isDone()) {
            yieldUntil(results::isDone, NEARBY_NANOS);
        }
    }

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on it. Spinning would keep the core from other work.
    private static void yieldUntil(BooleanSupplier done, long longestNanos) {
        long start = System.nanoTime();
        while (!done.getAsBoolean() && System.nanoTime() - start < longestNanos) {
            Thread.yield();
        }
    }

    /** Waits until every call has been answered, or for a time. */
    synchronized void drain(Duration limit) throws InterruptedException {
        long deadline = System.nanoTime() + limit.toNanos();
        while (!lanes.isEmpty() && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
    }
}
