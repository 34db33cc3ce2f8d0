package dev.ratelimit.spring.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.spring.policy.InvalidSettingException;
import dev.ratelimit.spring.redis.Connector.Link;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/**
 * The connection to Redis, behind a breaker. The first error or timeout opens the breaker, and calls then fail at once
 * while a thread of its own connects afresh until a write succeeds in time.
 */
final class Gateway implements AutoCloseable {

    private static final Log log = LogFactory.getLog(RedisStore.class);

    /** It writes, because a demoted primary and a full one both answer PING. */
    private static final Script PROBE =
            new Script("return redis.call('SET', KEYS[1], '', 'PX', 1000)", ScriptOutputType.STATUS);

    private static final Duration LEAST_PATIENCE = Duration.ofSeconds(2);
    private static final long FIRST_PAUSE_MILLIS = 125;
    private static final long LONGEST_PAUSE_MILLIS = 1000;
    private static final int MOST_POSTPONED = 10_000;

    private final Connector connector;
    private final KeyNames names;
    private final RedisStatus status;
    private final Duration timeout;
    private final Duration patience;
    private final ScheduledThreadPoolExecutor keeper;
    private final Replies replies = new Replies();
    private final Queue<Runnable> postponed = new LinkedBlockingQueue<>(MOST_POSTPONED);

    private volatile CompletableFuture<Link> link = CompletableFuture.failedFuture(new OutOfReachException());

    /** Counts recoveries, so that a late error from before one does not open the breaker again. */
    private volatile int era;

    private volatile boolean closed;

    Gateway(LettuceConnectionFactory application, KeyNames names, Duration timeout, RedisStatus status) {
        this.names = names;
        this.status = status;
        this.timeout = timeout;
        this.patience = timeout.compareTo(LEAST_PATIENCE) > 0 ? timeout : LEAST_PATIENCE;
        this.connector = new Connector(application, patience);
        var threads = new CustomizableThreadFactory("ratelimit-redis-");
        threads.setDaemon(true);
        keeper = new ScheduledThreadPoolExecutor(1, threads, new ThreadPoolExecutor.DiscardPolicy());
        keeper.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
        connectAtStartup();
    }

    /** Redis may be down at startup, but a password that it rejects will not get better by waiting. */
    private void connectAtStartup() {
        try {
            link = CompletableFuture.completedFuture(open(names.noticeboard(), patience));
        } catch (RuntimeException e) {
            if (describe(e).matches("(?s).*\\b(WRONGPASS|NOAUTH|NOPERM)\\b.*")) {
                close();
                throw new InvalidSettingException(
                        "spring.data.redis",
                        null,
                        "Redis turned the rate limiter away. Check the username, the password, and that the user may "
                                + "run scripts on the keys under ratelimit.redis.prefix. Redis said: " + describe(e));
            }
            trip(era, names.noticeboard(), e);
        }
    }

    boolean isCluster() {
        return connector.isCluster();
    }

    boolean isDown() {
        return status.isDegraded() || closed;
    }

    /** Sends a command about a key. It is never sent twice. */
    <T> CompletableFuture<T> send(
            String key, Function<RedisClusterAsyncCommands<byte[], byte[]>, CompletionStage<T>> command) {
        if (isDown()) {
            return CompletableFuture.failedFuture(new OutOfReachException());
        }
        int sentIn = era;
        long start = System.nanoTime();
        CompletableFuture<Link> used = link;
        Function<Link, CompletionStage<T>> run = open -> command.apply(open.commands());
        return used.thenCompose(run)
                .exceptionallyCompose(error ->
                        wasNotSent(error) ? reopen(used, key).thenCompose(run) : CompletableFuture.failedStage(error))
                .whenComplete((result, error) -> {
                    long nanos = System.nanoTime() - start;
                    status.callListeners.forEach(listener -> listener.accept(nanos));
                    if (error != null) {
                        trip(sentIn, key, error);
                    } else {
                        replies.noteRoundTrip(nanos);
                    }
                });
    }

    /** Waits up to the timeout for the outcome of a command about a key, or throws {@link OutOfReachException}. */
    <T> T await(String key, Future<T> outcome) {
        int askedIn = era;
        try {
            return replies.await(outcome, timeout);
        } catch (CompletionException e) {
            if (e.getCause() instanceof TimeoutException) {
                trip(askedIn, key, e);
                outcome.cancel(false);
            }
            throw new OutOfReachException();
        }
    }

    /** Runs a task after the present outage, unless too many are waiting. */
    void postpone(Runnable task) {
        if (postponed.offer(task) && !isDown()) {
            keeper.execute(this::catchUp);
        }
    }

    private void catchUp() {
        for (int left = postponed.size(); left > 0 && !isDown(); left--) {
            postponed.remove().run();
        }
    }

    /** Runs a short task again and again, until this is closed. */
    void repeat(Runnable task, Duration pause) {
        var unused = keeper.scheduleWithFixedDelay(task, pause.toNanos(), pause.toNanos(), NANOSECONDS);
    }

    /** Servers close idle connections and clusters gain nodes. That is no outage, and Lettuce has no type for it. */
    private static boolean wasNotSent(Throwable error) {
        return describe(error).contains("Currently not connected");
    }

    private synchronized CompletableFuture<Link> reopen(CompletableFuture<Link> broken, String key) {
        if (link == broken && !isDown()) {
            link = CompletableFuture.supplyAsync(() -> open(key, patience), keeper);
            // On a cluster, calls to the other nodes may still be under way.
            var unused = keeper.schedule(() -> discard(broken), timeout.toNanos(), NANOSECONDS);
        }
        return link;
    }

    private synchronized void trip(int failedIn, String key, Throwable error) {
        if (failedIn != era || isDown()) {
            return;
        }
        status.outage = describe(error);
        log.warn("Redis is out of reach, so rate limits follow on-store-failure until it is back: " + status.outage);
        CompletableFuture<Link> broken = link;
        keeper.execute(() -> discard(broken));
        recoverLater(key, FIRST_PAUSE_MILLIS);
    }

    private void recoverLater(String key, long pauseMillis) {
        var unused = keeper.schedule(() -> recover(key, pauseMillis), pauseMillis, MILLISECONDS);
    }

    private void recover(String key, long pauseMillis) {
        try {
            resume(open(key, timeout));
        } catch (RuntimeException e) {
            log.debug("Redis is still out of reach", e);
            recoverLater(key, Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS));
            return;
        }
        catchUp();
    }

    private synchronized void resume(Link opened) {
        link = CompletableFuture.completedFuture(opened);
        era = era + 1;
        log.info("Redis is back, and rate limits are shared again");
        status.outage = null;
    }

    /** Returns a connection on which a write beside a key has just succeeded within {@code limit}. */
    private Link open(String key, Duration limit) {
        byte[][] probe = {names.probeBeside(key).getBytes(UTF_8)};
        for (int choice = 0; ; choice++) {
            Link opened = null;
            try {
                opened = connector.connect(choice);
                // The first write also pays for loading classes and the script.
                replies.await(PROBE.run(opened.commands(), probe).toCompletableFuture(), patience);
                replies.await(PROBE.run(opened.commands(), probe).toCompletableFuture(), limit);
                return opened;
            } catch (RuntimeException e) {
                if (opened != null) {
                    opened.close();
                }
                if (choice == connector.choices() - 1) {
                    throw e;
                }
            }
        }
    }

    private static void discard(CompletableFuture<Link> old) {
        var unused = old.thenAccept(Link::close);
    }

    private static String describe(Throwable error) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
        return cause.getClass().getSimpleName() + ": " + cause.getMessage();
    }

    @Override
    public void close() {
        closed = true;
        keeper.shutdown();
        try {
            if (!keeper.awaitTermination(LONGEST_PAUSE_MILLIS, MILLISECONDS)) {
                keeper.shutdownNow();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        if (!status.isDegraded()) {
            discard(link);
        }
        connector.close();
    }
}
