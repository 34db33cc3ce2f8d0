package dev.ratelimit.spring.admin;

import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.store.OverrideStore;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.task.TaskRejectedException;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Puts operators' changes in force: on every instance where any policy has a shared store, and otherwise on this one. */
public final class LiveChanges implements SmartLifecycle {

    /** Operators find all writes under the endpoint's category. */
    private static final Log log = LogFactory.getLog("dev.ratelimit.spring.actuate");

    private static final Duration POLL = Duration.ofSeconds(1);

    /** Some services bill by the command, so an instance without a decision for so many polls skips them. */
    private static final int POLLS_AFTER_USE = 10;

    /** An idle instance still reads this often, so that it can tell the others which changes it follows. */
    private static final int POLLS_BETWEEN_IDLE_READS = 60;

    private final Policies policies;

    /** Held from reading the store to acting on it, so that an old reading never undoes a new change. */
    private final Lock lock = new ReentrantLock();

    private final AtomicLong pollsSinceUse = new AtomicLong();
    private volatile @Nullable SharedSettings shared;
    private volatile @Nullable ThreadPoolTaskScheduler poller;

    public LiveChanges(Policies policies) {
        this.policies = policies;
    }

    /** Makes all the changes, or throws and makes none. */
    public void make(Map<Setting, String> values, String operator) {
        lock.lock();
        try {
            share(values);
            values.forEach((setting, value) -> set(setting, value, operator));
        } finally {
            lock.unlock();
        }
    }

    /** Runs a task that replaces configured values, and lets the live changes of those values end with them. */
    public void reconfigure(Runnable task) {
        lock.lock();
        try {
            // Read first. Otherwise, if the task restores an old value, SharedSettings would take a new doubt as
            // proof that an instance still follows the change.
            followIfShared();
            Map<Setting, String> before = new LinkedHashMap<>();
            allSettings().forEach(setting -> before.put(setting, setting.current()));
            task.run();
            before.forEach((setting, value) -> {
                if (!value.equals(setting.current())) {
                    logChange(setting, value, "a refresh");
                }
            });
            followIfShared();
        } finally {
            lock.unlock();
        }
    }

    private void followIfShared() {
        SharedSettings settings = shared;
        if (settings != null) {
            follow(settings);
        }
    }

    private List<Setting> allSettings() {
        return policies.all().stream().flatMap(Setting::allOf).toList();
    }

    private void share(Map<Setting, String> values) {
        SharedSettings settings = shared;
        try {
            if (settings != null) {
                settings.post(values);
            }
        } catch (RuntimeException e) {
            log.debug("Could not post a live change of rate limits", e);
            throw new NotSharedException();
        }
    }

    /** Returns whether changes reach the other instances. */
    public boolean areShared() {
        return shared != null;
    }

    private static void set(Setting setting, String value, String origin) {
        String before = setting.current();
        setting.set(value);
        logChange(setting, before, origin);
    }

    private static void logChange(Setting setting, String before, String origin) {
        log.info(setting + " changed from " + before + " to " + setting.current() + " by " + origin);
    }

    /** Learns that the settings are about to be used. An instance that has been idle first reads what it has missed. */
    public void noteUse() {
        SharedSettings settings = shared;
        if (settings != null && isIdle()) {
            lock.lock();
            try {
                if (isIdle()) {
                    follow(settings);
                    pollsSinceUse.set(0);
                }
            } finally {
                lock.unlock();
            }
        }
        pollsSinceUse.set(0);
    }

    /** As {@link #noteUse}, but a caller that may not wait leaves the reading to the poller's thread. */
    private CompletableFuture<?> readMissed(boolean mayWait) {
        ThreadPoolTaskScheduler scheduler = poller;
        if (mayWait) {
            noteUse();
        } else if (!isIdle()) {
            pollsSinceUse.set(0);
        } else if (scheduler != null) {
            try {
                return scheduler.submitCompletable(this::noteUse);
            } catch (TaskRejectedException stopped) {
                log.debug("The live changes of rate limits are not read again, as the application is closing", stopped);
            }
        }
        return CompletableFuture.completedFuture(true);
    }

    private boolean isIdle() {
        return pollsSinceUse.get() > POLLS_AFTER_USE;
    }

    void poll() {
        policies.all().forEach(policy -> policy.missedChanges().beforeNextUse(this::readMissed));
        if (pollsSinceUse.incrementAndGet() % POLLS_BETWEEN_IDLE_READS == 0 || !isIdle()) {
            follow(Objects.requireNonNull(shared));
        }
    }

    private void follow(SharedSettings settings) {
        lock.lock();
        try {
            settings.follow(allSettings()).forEach((setting, value) -> {
                if (!value.equals(setting.current())) {
                    set(setting, value, "way of the shared store");
                }
            });
        } catch (RuntimeException e) {
            // The store reports its own outage. What is in force stays until it is back.
            log.debug("Could not read the live changes of rate limits", e);
        } finally {
            lock.unlock();
        }
    }

    @Override
    public void start() {
        if (shared == null) {
            shared = policies.all().stream()
                    .map(policy -> policy.spec().store())
                    .filter(OverrideStore.class::isInstance)
                    .findAny()
                    .map(store -> new SharedSettings((OverrideStore) store))
                    .orElse(null);
        }
        SharedSettings settings = shared;
        if (settings != null) {
            follow(settings);
            ThreadPoolTaskScheduler scheduler = new ThreadPoolTaskScheduler();
            scheduler.setThreadNamePrefix("ratelimit-changes-");
            scheduler.setDaemon(true);
            scheduler.setAwaitTerminationSeconds(1);
            scheduler.initialize();
            var unused = scheduler.scheduleWithFixedDelay(this::poll, POLL);
            poller = scheduler;
        }
    }

    @Override
    public void stop() {
        ThreadPoolTaskScheduler scheduler = poller;
        SharedSettings settings = shared;
        if (scheduler != null && settings != null) {
            poller = null;
            // If the last follower of a change has only just stopped, this last read marks the change as doubted.
            follow(settings);
            scheduler.shutdown();
        }
    }

    @Override
    public boolean isRunning() {
        return poller != null;
    }

    /** After connections have started and before the web server does, so that the first request meets the changes. */
    @Override
    public int getPhase() {
        return 1;
    }
}
