package dev.ratelimit.benchmark;

import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** The keys that requests arrive with, in a seeded order. */
@State(Scope.Benchmark)
public class KeyStream {

    @Param("1000")
    public int keys;

    /** uniform, skewed (Zipf's law) or new (never seen before). */
    @Param("uniform")
    public String spread;

    String[] all;
    private String[] order;
    private boolean neverSeen;
    private final AtomicInteger threads = new AtomicInteger();

    static String[] named(int count) {
        return IntStream.range(0, count).mapToObj(i -> "user-" + i).toArray(String[]::new);
    }

    @Setup
    public void draw() {
        all = named(keys);
        neverSeen = spread.equals("new");
        SplittableRandom random = new SplittableRandom(1);
        order = new String[Integer.highestOneBit(keys) * 8];
        for (int i = 0; i < order.length; i++) {
            int rank = spread.equals("skewed") ? (int) Math.pow(keys, random.nextDouble()) - 1 : random.nextInt(keys);
            order[i] = all[rank];
        }
    }

    /** One thread's place in the stream. */
    @State(Scope.Thread)
    public static class Cursor {

        private KeyStream stream;
        private long position;

        @Setup
        public void start(KeyStream shared) {
            stream = shared;
            position = shared.threads.incrementAndGet() * 1_000_000_007L;
        }

        String next() {
            position++;
            return stream.neverSeen ? "new-" + position : stream.order[(int) position & (stream.order.length - 1)];
        }
    }
}
