package dev.ratelimit.spring.engine;

import java.util.concurrent.Executor;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** Where reactive work goes on after a wait: on a thread that may block only if it is on one now. It needs Reactor. */
public final class ReactorThreads {

    private ReactorThreads() {}

    public static Scheduler scheduler() {
        return Schedulers.isInNonBlockingThread() ? Schedulers.parallel() : Schedulers.boundedElastic();
    }

    public static Executor executor() {
        Scheduler scheduler = scheduler();
        return scheduler::schedule;
    }
}
