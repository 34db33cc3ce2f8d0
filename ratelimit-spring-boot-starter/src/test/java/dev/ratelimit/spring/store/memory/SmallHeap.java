package dev.ratelimit.spring.store.memory;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Contexts;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.springframework.context.ApplicationContext;

/** An application that {@link SmallHeapTest} runs in a JVM of its own. It prints what it measures. */
final class SmallHeap {

    private final List<KeyedRateLimiter> policies;
    private final ManualTimeSource time;
    private final HeapBound bound;

    private SmallHeap(ApplicationContext context, int count) {
        RateLimiters limiters = context.getBean(RateLimiters.class);
        policies = IntStream.range(0, count)
                .mapToObj(i -> limiters.policy("p" + i))
                .toList();
        time = context.getBean(ManualTimeSource.class);
        bound = context.getBean(HeapBound.class);
    }

    public static void main(String[] arguments) {
        switch (arguments[0]) {
            case "large-window" -> run(20, "100000/day sliding-window", SmallHeap::callWithOneKey);
            case "many-keys" -> run(100, "5/day", SmallHeap::callWithManyKeys);
            case "many-policies" -> run(200, "1/day", application -> application.floodEach(3000));
            case "large-floods" -> run(10, "1/day", application -> application.floodEach(50_000));
            case "idle" -> measureIdlePolicies();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    private static void run(int count, String limit, Consumer<SmallHeap> traffic) {
        String[] properties = IntStream.range(0, count)
                .mapToObj(i -> "ratelimit.policies.p" + i + ".limit=" + limit)
                .toArray(String[]::new);
        Contexts.plain()
                .withBean(SimpleMeterRegistry.class)
                .withPropertyValues(properties)
                .run(context -> {
                    SimpleMeterRegistry registry = context.getBean(SimpleMeterRegistry.class);
                    context.getBean(MeterBinder.class).bindTo(registry);
                    print("meters", registry.getMeters().size());
                    traffic.accept(new SmallHeap(context, count));
                });
    }

    private void callWithOneKey() {
        long admitted = 0;
        for (int i = 0; i < 500_000; i++) {
            time.advance(Duration.ofMillis(1));
            admitted += policies.get(0).tryAcquire("ann") ? 1 : 0;
        }
        print("admitted", admitted);
    }

    private void callWithManyKeys() {
        int[] admitted = new int[10_000];
        for (int i = 0; i < 50 * admitted.length; i++) {
            int key = i % admitted.length;
            admitted[key] += policies.get(0).tryAcquire("key" + key) ? 1 : 0;
        }
        print("fewest", IntStream.of(admitted).min().orElseThrow());
        print("most", IntStream.of(admitted).max().orElseThrow());
    }

    private void floodEach(int keys) {
        long idle = usedHeap();
        long refused = 0;
        long most = 0;
        for (int i = 0; i < policies.size(); i++) {
            for (int call = 0; call < 2 * keys; call++) {
                refused += policies.get(i).tryAcquire("key" + call / 2) ? 0 : 1;
            }
            if ((i + 1) % (policies.size() / 10) == 0) {
                most = Math.max(most, usedHeap() - idle);
            }
        }
        print("refused", refused);
        print("flooded", most);
        time.advance(Duration.ofDays(2));
        bound.tidy();
        print("recovered", usedHeap() - idle);
    }

    private static void measureIdlePolicies() {
        long[] used = new long[2];
        // The first context loads the classes.
        run(10, "5/s", application -> {});
        run(10, "5/s", application -> used[0] = usedHeap());
        run(210, "5/s", application -> used[1] = usedHeap());
        print("each", (used[1] - used[0]) / 200);
    }

    private static long usedHeap() {
        // A soft reference outlives the first collection after its last use.
        ManagementFactory.getMemoryMXBean().gc();
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private static void print(String name, long value) {
        System.out.println("measured " + name + "=" + value);
    }
}
