package dev.ratelimit.benchmark;

import java.util.concurrent.locks.LockSupport;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.springframework.core.task.VirtualThreadTaskExecutor;

/** A thousand clients of a store. They run through all iterations, and JMH's one thread only counts their answers. */
@State(Scope.Benchmark)
public class CrowdBenchmark {

    private static final int CLIENTS = 1000;
    private static final int STEP = 100;

    /** virtual (threads) or reactive. */
    @Param("virtual")
    public String style;

    private Clients clients;
    private long counted;

    @Setup
    public void start(StoreBenchmark store, KeyStream keys) {
        clients = new Clients(keys);
        if (style.equals("virtual")) {
            clients.startBlocking(CLIENTS, new VirtualThreadTaskExecutor().getVirtualThreadFactory(), store.client);
        } else {
            clients.startReactive(CLIENTS, store.client);
        }
    }

    @Setup(Level.Iteration)
    public void skipThePause() {
        counted = clients.admitted();
    }

    @TearDown
    public void stop() {
        clients.close();
    }

    @Benchmark
    @OperationsPerInvocation(STEP)
    public void run() {
        counted += STEP;
        while (clients.admitted() < counted) {
            LockSupport.parkNanos(2_000_000);
        }
    }
}
