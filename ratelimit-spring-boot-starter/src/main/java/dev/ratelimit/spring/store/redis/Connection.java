package dev.ratelimit.spring.store.redis;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.spring.store.shared.NotRunException;
import dev.ratelimit.spring.support.InvalidSettingException;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** The connection to Redis that is in use, if there is one. A command is never sent twice. */
final class Connection implements AutoCloseable {

    private static final Duration LEAST_CONNECT_TIMEOUT = Duration.ofSeconds(2);

    /** How long each step of connecting may take. */
    final Duration connectTimeout;

    private final RedisConnectionFactory application;
    private final Probe probe;
    private final Connector connector;

    /** For opening and closing, which block. */
    private final SimpleAsyncTaskExecutor background = new SimpleAsyncTaskExecutor("ratelimit-redis-");

    private volatile @Nullable Link link;
    private volatile boolean sharded;

    /** The hash code of the servers when the link was opened. Their settings are mutable, so they cannot be kept. */
    private volatile int settings;

    /** The successor of a link that has closed, while it is being opened. */
    private @Nullable CompletableFuture<Link> reopening;

    Connection(RedisConnectionFactory application, Probe probe, Duration timeout) {
        this.application = application;
        this.probe = probe;
        this.connectTimeout = timeout.compareTo(LEAST_CONNECT_TIMEOUT) > 0 ? timeout : LEAST_CONNECT_TIMEOUT;
        this.connector = new Connector(Server.allOf(application).get(0).client(), connectTimeout);
        background.setDaemon(true);
    }

    /** Returns whether a script may only name keys of one slot. */
    boolean isSharded() {
        return sharded;
    }

    @Nullable
    Link link() {
        return link;
    }

    /** Sends a command. It fails with a {@link NotRunException} if that is certain. */
    <T> CompletableFuture<T> send(Function<RedisClusterAsyncCommands<byte[], byte[]>, CompletionStage<T>> command) {
        Link used = link;
        if (used == null) {
            return CompletableFuture.failedFuture(NotRunException.outage());
        }
        Function<Link, CompletionStage<T>> run = open -> command.apply(open.commands());
        // Servers close idle connections and clusters gain nodes. That is no outage.
        return CompletableFuture.completedFuture(used).thenCompose(run).exceptionallyCompose(error -> {
            CompletableFuture<T> outcome = Errors.isDisconnected(error)
                    ? reopen(used).thenCompose(run)
                    : CompletableFuture.failedFuture(error);
            return outcome.exceptionallyCompose(last -> CompletableFuture.failedFuture(Errors.classify(last)));
        });
    }

    @SuppressWarnings("ReferenceEquality") // Each connection has one link.
    private synchronized CompletableFuture<Link> reopen(Link closed) {
        Link current = link;
        if (current != null && current != closed) {
            return CompletableFuture.completedFuture(current);
        }
        if (reopening == null || reopening.isDone()) {
            reopening = CompletableFuture.supplyAsync(() -> use(connector.connect(closed.server())), background)
                    .exceptionallyCompose(error -> CompletableFuture.failedFuture(NotRunException.outage(error)));
        }
        return reopening;
    }

    /** Puts a link in use. The old one stays open a little longer, for the replies that are still to come. */
    private synchronized Link use(Link opened) {
        Link old = link;
        link = opened;
        if (old != null) {
            CompletableFuture.delayedExecutor(LEAST_CONNECT_TIMEOUT.toNanos(), NANOSECONDS, background)
                    .execute(old::close);
        }
        return opened;
    }

    boolean hasOutdatedSettings() {
        return link != null && Server.allOf(application).hashCode() != settings;
    }

    /** See {@link Backend#connect}. */
    void connect(String key, Duration limit) {
        List<Server> servers = Server.allOf(application);
        int read = servers.hashCode();
        // A cluster that was found through one address is still there when that node is down.
        Stream<Server> found =
                Stream.ofNullable(link).map(Link::server).filter(last -> last.isCluster() && read == settings);
        for (Iterator<Server> choices =
                        Stream.concat(found, servers.stream()).distinct().iterator();
                ; ) {
            try {
                open(choices.next(), key, limit);
                settings = read;
                return;
            } catch (RuntimeException e) {
                if (!choices.hasNext()) {
                    throw Errors.isDenied(e) ? denial(e) : e;
                }
            }
        }
    }

    private void open(Server server, String key, Duration limit) {
        Link opened = connector.connect(server);
        boolean keep = false;
        try {
            boolean hasShards = server.isCluster() || probe.isSharded(opened, connectTimeout);
            Server cluster = hasShards ? server.asCluster() : null;
            if (cluster != null && probe.hasSeveralNodes(opened, connectTimeout)) {
                open(cluster, key, limit);
                return;
            }
            // With no link yet, the other nodes of a cluster are worth having even if this key's is down.
            keep = server.isCluster() && link == null;
            sharded |= keep;
            probe.run(opened, key, connectTimeout, limit);
            sharded = hasShards;
            keep = true;
        } finally {
            if (keep) {
                use(opened);
            } else {
                opened.close();
            }
        }
    }

    private static InvalidSettingException denial(RuntimeException error) {
        return new InvalidSettingException(
                "spring.data.redis",
                null,
                "Redis turned the rate limiter away. Check the username, the password, and that the user may run the "
                        + "store's commands on the keys under ratelimit.redis.prefix. Redis said: "
                        + Errors.messageOf(error));
    }

    @Override
    public void close() {
        link = null;
        connector.close();
    }
}
