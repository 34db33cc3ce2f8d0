package dev.ratelimit.spring.engine;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Shares out the places in which requests may wait, so that queues leave threads and connections for other requests.
 *
 * <p>A key gets a place while it has fewer than are free, so alone it gets half. A policy gets one if it would leave
 * one free for every eight that it already has, so it never takes the last unless that is its only one.
 */
public final class WaitingRoom {

    private static final int POLICY_FACTOR = 8;
    private static final ThreadLocal<Boolean> IS_SERVER_THREAD = new ThreadLocal<>();

    /** The places taken by each policy, and by each of its keys. */
    private final Map<Object, Integer> taken = new HashMap<>();

    private int free;

    /** What ends the wait of each request that has a place. */
    private final Set<Runnable> requests = ConcurrentHashMap.newKeySet();

    private volatile boolean isClosed;

    /**
     * The right to wait.
     *
     * @param shutdown for a request, what completes when the room closes
     */
    record Place(@Nullable CompletableFuture<?> shutdown, Runnable onLeave) {
        void leave() {
            onLeave.run();
        }
    }

    WaitingRoom(int places) {
        this.free = places;
    }

    /** Notes that the current thread belongs to the server. Any other thread may wait without a place. */
    public static void markServerThread() {
        if (IS_SERVER_THREAD.get() == null) {
            IS_SERVER_THREAD.set(true);
        }
    }

    static boolean isServerThread() {
        return IS_SERVER_THREAD.get() != null;
    }

    /** Returns a place for a claim's caller, or null if it counts toward the limited places and none is to be had. */
    @Nullable
    Place enter(Claim claim, Waiting waiting) {
        boolean isCounted = waiting != Waiting.UNCOUNTED;
        // An uncounted caller may be serving a request from any thread. One that begins after closing is a job.
        boolean mayBeJob = waiting == Waiting.ON_THREAD || (!isCounted && isClosed);
        if (mayBeJob && !isServerThread()) {
            return new Place(null, () -> {});
        }
        List<Object> owners = List.of(claim.policy, Map.entry(claim.policy, claim.key));
        if (isCounted && !take(owners)) {
            return null;
        }
        CompletableFuture<?> shutdown = new CompletableFuture<>();
        Runnable end = () -> shutdown.complete(null);
        requests.add(end);
        if (isClosed) {
            end.run();
        }
        return new Place(shutdown, () -> {
            requests.remove(end);
            if (isCounted) {
                add(owners, -1);
            }
        });
    }

    private synchronized boolean take(List<Object> owners) {
        boolean hasRoom = taken.getOrDefault(owners.get(0), 0) <= POLICY_FACTOR * (free - 1L)
                && taken.getOrDefault(owners.get(1), 0) < free;
        if (hasRoom) {
            add(owners, 1);
        }
        return hasRoom;
    }

    /** Ends the waiting of all requests, futures and publishers, so that none holds up a shutdown. Jobs may wait on. */
    void close() {
        isClosed = true;
        requests.forEach(Runnable::run);
    }

    private synchronized void add(List<Object> owners, int places) {
        free -= places;
        owners.forEach(owner -> taken.merge(owner, places, (had, more) -> had + more == 0 ? null : had + more));
    }
}
