package dev.ratelimit.spring.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.SlotHash;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Sends requests to the script. A lone one leaves at once; those that arrive while a call is under way leave together
 * in the next, in order. On a cluster each slot has a queue of its own.
 */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here comes from Batcher.buffer, which allocates it.
final class Batcher {

    /** Keeps one call from holding Redis for more than about a millisecond. */
    private static final int LARGEST_BATCH = 128;

    private static final int LONGEST_QUEUE = 10_000;

    /** Keeps requests that nobody waits for from delaying those that follow. */
    private static final int MOST_RIDERS = 32;

    /** Leaves room to count on from any random number without leaving a double's whole numbers. */
    private static final long RANDOM_BOUND = 1L << 52;

    private final Gateway gateway;
    private final Script script;
    private final Lane onlyLane = new Lane();
    private final Map<Integer, Lane> lanesBySlot = new ConcurrentHashMap<>();

    Batcher(Gateway gateway, String source) {
        this.gateway = gateway;
        this.script = new Script(source, ScriptOutputType.VALUE);
    }

    static String source() {
        return Script.read(
                "prelude", "bucket", "fixed-window", "sliding-counter", "sliding-window", "account", "batch");
    }

    static ByteBuffer buffer(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** Queues a request and waits for its reply, or throws {@link OutOfReachException}. */
    <T> T call(String key, byte[] rule, ByteBuffer request, Reader<T> reader) {
        if (gateway.isDown()) {
            throw new OutOfReachException();
        }
        return gateway.await(key, submit(key, rule, request, reader));
    }

    /** Queues a request. Cancelling the result keeps it from being sent, if it has not left yet. */
    <T> CompletableFuture<T> submit(String key, byte[] rule, ByteBuffer request, Reader<T> reader) {
        var call = new Call<>(key, rule, request.array(), reader);
        Lane lane = gateway.isCluster()
                ? lanesBySlot.computeIfAbsent(SlotHash.getSlot(call.keyBytes), slot -> new Lane())
                : onlyLane;
        if (lane.add(call)) {
            sendNext(lane);
        }
        return call.result;
    }

    /** Has a request leave with the next call, if there is room. On a cluster, keys cannot share a call. */
    void ride(String key, byte[] rule, ByteBuffer request, Reader<?> reader) {
        if (!gateway.isCluster()) {
            onlyLane.addRider(new Call<>(key, rule, request.array(), reader));
        }
    }

    private void sendNext(Lane lane) {
        List<Call<?>> batch = lane.next();
        if (batch.isEmpty()) {
            return;
        }
        byte[][] keys = new byte[batch.size()][];
        for (int i = 0; i < keys.length; i++) {
            keys[i] = batch.get(i).keyBytes;
        }
        byte[][] arguments = arguments(batch);
        var unused = gateway.<byte[]>send(batch.get(0).key, redis -> script.run(redis, keys, arguments))
                .thenAccept(reply -> read(batch, reply))
                .whenComplete((nothing, error) -> {
                    sendNext(lane);
                    batch.forEach(call -> call.finish(error));
                });
    }

    private static byte[][] arguments(List<Call<?>> batch) {
        int bytes = Double.BYTES;
        for (Call<?> call : batch) {
            bytes += 1 + call.request.length;
        }
        ByteBuffer requests = buffer(bytes);
        requests.putDouble((double) ThreadLocalRandom.current().nextLong(RANDOM_BOUND));
        List<byte[]> arguments = new ArrayList<>(List.of(requests.array()));
        for (Call<?> call : batch) {
            if (!arguments.contains(call.rule)) {
                arguments.add(call.rule);
            }
            requests.put((byte) (arguments.indexOf(call.rule) - 1)).put(call.request);
        }
        return arguments.toArray(byte[][]::new);
    }

    private static void read(List<Call<?>> batch, byte[] reply) {
        ByteBuffer replies = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        batch.forEach(call -> call.read(replies));
    }

    /** Consumes one request's part of a reply. Readers of one key run one at a time, in the order that Redis kept. */
    interface Reader<T> {
        T read(ByteBuffer reply);
    }

    private static final class Call<T> {

        final String key;
        final byte[] keyBytes;
        final byte[] rule;
        final byte[] request;
        final CompletableFuture<T> result = new CompletableFuture<>();

        private final Reader<T> reader;
        private @Nullable T value;

        Call(String key, byte[] rule, byte[] request, Reader<T> reader) {
            this.key = key;
            this.keyBytes = key.getBytes(UTF_8);
            this.rule = rule;
            this.request = request;
            this.reader = reader;
        }

        void read(ByteBuffer reply) {
            value = reader.read(reply);
        }

        void finish(@Nullable Throwable error) {
            if (error == null) {
                result.complete(value);
            } else {
                result.completeExceptionally(error);
            }
        }
    }

    private final class Lane {

        private final Queue<Call<?>> waiting = new ArrayDeque<>(1);
        private boolean busy;

        /** Returns whether the lane was idle, so that the caller has to send. */
        synchronized boolean add(Call<?> call) {
            if (waiting.size() >= LONGEST_QUEUE) {
                call.finish(new OutOfReachException());
                return false;
            }
            waiting.add(call);
            boolean wasIdle = !busy;
            busy = true;
            return wasIdle;
        }

        synchronized void addRider(Call<?> call) {
            if (waiting.size() < MOST_RIDERS) {
                waiting.add(call);
            }
        }

        /** Returns the next batch. In an outage, all that waits fails instead. */
        synchronized List<Call<?>> next() {
            List<Call<?>> batch = new ArrayList<>(Math.min(waiting.size(), LARGEST_BATCH));
            while (!waiting.isEmpty() && fits(batch, waiting.element())) {
                Call<?> call = waiting.remove();
                if (gateway.isDown()) {
                    call.finish(new OutOfReachException());
                } else if (!call.result.isDone()) {
                    batch.add(call);
                }
            }
            busy = !batch.isEmpty();
            return batch;
        }

        /** While a slot moves, a cluster turns away a call that names two different keys. */
        private boolean fits(List<Call<?>> batch, Call<?> call) {
            return batch.size() < LARGEST_BATCH
                    && (batch.isEmpty() || !gateway.isCluster() || call.key.equals(batch.get(0).key));
        }
    }
}
