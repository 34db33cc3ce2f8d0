package dev.ratelimit.spring.support;

import java.util.concurrent.ForkJoinPool;
import org.springframework.util.ClassUtils;
import reactor.core.scheduler.Schedulers;

/** Knows the threads that must never wait: Reactor's and Reactor Netty's. */
public final class EventLoops {

    private static final boolean REACTOR =
            ClassUtils.isPresent("reactor.core.scheduler.Schedulers", EventLoops.class.getClassLoader());

    private EventLoops() {}

    /** Returns whether the current thread is one. */
    public static boolean isCurrent() {
        return REACTOR && Schedulers.isInNonBlockingThread();
    }

    /** Runs a short task that takes a lock: on this thread, or soon and elsewhere if this is an event loop. */
    public static void runOffLoop(Runnable task) {
        if (isCurrent()) {
            ForkJoinPool.commonPool().execute(task);
        } else {
            task.run();
        }
    }
}
