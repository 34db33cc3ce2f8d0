package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.spring.store.redis.Connector.Link;
import dev.ratelimit.spring.support.InvalidSettingException;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Function;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The connection to Redis that is in use, if there is one. A command is never sent twice. */
final class Connection implements AutoCloseable {

    /** It writes, because a demoted primary and a full one both answer PING. */
    private static final Script PROBE =
            new Script("return redis.call('SET', KEYS[1], '', 'PX', 1000)", ScriptOutputType.STATUS);

    private static final Duration LEAST_CONNECT_TIMEOUT = Duration.ofSeconds(2);
    private static final CompletableFuture<Link> NONE =
            CompletableFuture.failedFuture(new IllegalStateException("The connection to Redis is closed"));

    private final Connector connector;
    private final KeyNames names;
    private final Duration connectTimeout;

    /** For opening and closing, which block. */
    private final SimpleAsyncTaskExecutor background = new SimpleAsyncTaskExecutor("ratelimit-redis-");

    private volatile CompletableFuture<Link> link = NONE;

    Connection(LettuceConnectionFactory application, KeyNames names, Duration timeout) {
        this.names = names;
        this.connectTimeout = timeout.compareTo(LEAST_CONNECT_TIMEOUT) > 0 ? timeout : LEAST_CONNECT_TIMEOUT;
        this.connector = new Connector(application, connectTimeout);
        background.setDaemon(true);
    }

    boolean isCluster() {
        return connector.isCluster();
    }

    /** Sends a command about a key. */
    <T> CompletableFuture<T> send(
            String key, Function<RedisClusterAsyncCommands<byte[], byte[]>, CompletionStage<T>> command) {
        CompletableFuture<Link> used = link;
        Function<Link, CompletionStage<T>> run = open -> command.apply(open.commands());
        // Servers close idle connections and clusters gain nodes. That is no outage, and Lettuce has no type for it.
        return used.thenCompose(run)
                .exceptionallyCompose(error -> messageOf(error).contains("Currently not connected")
                        ? reopen(used, key).thenCompose(run)
                        : CompletableFuture.failedStage(error));
    }

    private synchronized CompletableFuture<Link> reopen(CompletableFuture<Link> broken, String key) {
        if (link == broken) {
            link = CompletableFuture.supplyAsync(() -> open(key, connectTimeout), background);
            // On a cluster, calls to the other nodes may still be under way.
            discard(broken, CompletableFuture.delayedExecutor(connectTimeout.toNanos(), NANOSECONDS, background));
        }
        return link;
    }

    /** See {@link Backend#connect}. */
    void connect(String key, Duration limit) {
        try {
            link = CompletableFuture.completedFuture(open(key, limit));
        } catch (RuntimeException e) {
            if (!messageOf(e).matches("(?s).*\\b(WRONGPASS|NOAUTH|NOPERM)\\b.*")) {
                throw e;
            }
            throw new InvalidSettingException(
                    "spring.data.redis",
                    null,
                    "Redis turned the rate limiter away. Check the username, the password, and that the user may "
                            + "run scripts on the keys under ratelimit.redis.prefix. Redis said: " + messageOf(e));
        }
    }

    /** Returns a connection on which a write beside a key has just succeeded within {@code limit}. */
    private Link open(String key, Duration limit) {
        byte[][] probe = {names.probeBeside(key).getBytes(UTF_8)};
        for (int choice = 0; ; choice++) {
            Link opened = null;
            try {
                opened = connector.connect(choice);
                // The first write also pays for loading classes and the script.
                for (Duration allowed : List.of(connectTimeout, limit)) {
                    PROBE.run(opened.commands(), probe)
                            .toCompletableFuture()
                            .orTimeout(allowed.toNanos(), NANOSECONDS)
                            .join();
                }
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

    synchronized void disconnect() {
        discard(link, background);
        link = NONE;
    }

    private static void discard(CompletableFuture<Link> old, Executor executor) {
        var unused = old.thenAcceptAsync(Link::close, executor);
    }

    private static String messageOf(Throwable error) {
        return String.valueOf(NestedExceptionUtils.getMostSpecificCause(error).getMessage());
    }

    /** Shutting the clients down closes their connections. */
    @Override
    public void close() {
        link = NONE;
        connector.close();
    }
}
