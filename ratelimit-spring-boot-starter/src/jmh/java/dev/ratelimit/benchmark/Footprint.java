package dev.ratelimit.benchmark;

import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.util.List;

/** Prints one figure that needs a fresh JVM: {@code heap <limiter>} in bytes per key, or {@code startup <enabled>}. */
final class Footprint {

    private static final int KEYS = 1_000_000;

    private Footprint() {}

    public static void main(String[] arguments) {
        System.out.println(arguments[0].equals("heap") ? heapPerKey(arguments[1]) : startupMillis(arguments[1]));
        System.exit(0);
    }

    private static double heapPerKey(String limiter) {
        String[] keys = KeyStream.named(KEYS);
        KeyedBenchmark keyed = new KeyedBenchmark();
        keyed.limiter = limiter;
        keyed.limit = "100/day";
        keyed.settings = "mode=enforce";
        keyed.open(KEYS);
        try {
            long before = usedHeap();
            keyed.admitOnce(keys);
            return (double) (usedHeap() - before) / KEYS;
        } finally {
            Reference.reachabilityFence(keys);
            Reference.reachabilityFence(keyed);
        }
    }

    private static long usedHeap() {
        System.gc();
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private static double startupMillis(String enabled) {
        long start = System.nanoTime();
        Apps.start(List.of(HttpLoad.Routes.class), HttpLoad.properties("ratelimit.enabled=" + enabled));
        return (System.nanoTime() - start) / 1e6;
    }
}
