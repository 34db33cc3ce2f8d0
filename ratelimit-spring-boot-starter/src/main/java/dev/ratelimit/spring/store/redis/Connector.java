package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.support.PrivateMembers;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.ClientOptions.DisconnectedBehavior;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisClient;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode.NodeFlag;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.resource.ClientResources;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/**
 * Opens connections of our own with the application's settings. Its connection will not do: that one buffers while
 * Redis is away and replays afterwards, which would charge twice, and it shares a thread with the application's work.
 */
final class Connector implements AutoCloseable {

    private static final int THREADS = 2;

    private final boolean cluster;
    private final ClientResources resources;

    /** They only turn settings into clients, which connect to nothing until they are asked to. */
    private final List<LettuceConnectionFactory> servers;

    /** Creates a connector that allows each step of connecting {@code timeout}. */
    Connector(LettuceConnectionFactory application, Duration timeout) {
        LettuceClientConfiguration theirs = application.getClientConfiguration();
        cluster = application.isClusterAware();
        resources = resources(theirs);
        var ours = LettuceClientConfiguration.builder()
                .clientResources(resources)
                .clientOptions(options(theirs.getClientOptions().orElseGet(ClientOptions::create), timeout))
                .commandTimeout(timeout)
                .shutdownTimeout(timeout)
                .shutdownQuietPeriod(Duration.ZERO);
        theirs.getClientName().ifPresent(ours::clientName);
        theirs.getRedisCredentialsProviderFactory().ifPresent(ours::redisCredentialsProviderFactory);
        if (theirs.isUseSsl()) {
            var tls = ours.useSsl().verifyPeer(theirs.getVerifyMode());
            if (theirs.isStartTls()) {
                tls.startTls();
            }
        }
        servers = servers(application).stream()
                .map(server -> new LettuceConnectionFactory(server, ours.build()))
                .toList();
        servers.forEach(LettuceConnectionFactory::start);
    }

    /** Reads the field, because no getter reveals a fixed list of replicas: they all answer "localhost" for one. */
    private static List<? extends RedisConfiguration> servers(LettuceConnectionFactory application) {
        var configuration =
                (RedisConfiguration) PrivateMembers.read(application, LettuceConnectionFactory.class, "configuration");
        if (configuration instanceof RedisStaticMasterReplicaConfiguration fixed) {
            return fixed.getNodes().stream()
                    .map(node -> {
                        var copy = new RedisStandaloneConfiguration(node.getHostName(), node.getPort());
                        copy.setDatabase(fixed.getDatabase());
                        copy.setUsername(fixed.getUsername());
                        copy.setPassword(fixed.getPassword());
                        return copy;
                    })
                    .toList();
        }
        return List.of(Objects.requireNonNullElseGet(configuration, application::getStandaloneConfiguration));
    }

    private static ClientResources resources(LettuceClientConfiguration theirs) {
        ClientResources.Builder ours = ClientResources.builder()
                .ioThreadPoolSize(THREADS)
                .computationThreadPoolSize(THREADS)
                .threadFactoryProvider(pool -> new DefaultThreadFactory("ratelimit-" + pool, true));
        theirs.getClientResources()
                .ifPresent(shared -> ours.socketAddressResolver(shared.socketAddressResolver())
                        .addressResolverGroup(shared.addressResolverGroup())
                        .nettyCustomizer(shared.nettyCustomizer()));
        return ours.build();
    }

    @SuppressWarnings("deprecation") // Lettuce 7 follows moved slots by default, and Lettuce 6 has to be told.
    private ClientOptions options(ClientOptions theirs, Duration timeout) {
        ClientOptions ours = theirs.mutate()
                .autoReconnect(false)
                .disconnectedBehavior(DisconnectedBehavior.REJECT_COMMANDS)
                .timeoutOptions(TimeoutOptions.create())
                .socketOptions(theirs.getSocketOptions()
                        .mutate()
                        .connectTimeout(timeout)
                        .build())
                .build();
        if (!(ours instanceof ClusterClientOptions forCluster)) {
            return ours;
        }
        return forCluster
                .mutate()
                .validateClusterNodeMembership(false)
                .topologyRefreshOptions(ClusterTopologyRefreshOptions.builder()
                        .dynamicRefreshSources(
                                forCluster.getTopologyRefreshOptions().useDynamicRefreshSources())
                        .enableAllAdaptiveRefreshTriggers()
                        .build())
                .build();
    }

    boolean isCluster() {
        return cluster;
    }

    /** Returns how many servers there are to try. More than one only for a fixed list of a primary and its replicas. */
    int choices() {
        return servers.size();
    }

    /** Connects from scratch, so that Sentinel or the cluster is asked anew who the primaries are. Blocks. */
    Link connect(int choice) {
        AbstractRedisClient client = servers.get(choice).getRequiredNativeClient();
        if (client instanceof RedisClusterClient nodes) {
            nodes.refreshPartitions();
            var connection = nodes.connect(ByteArrayCodec.INSTANCE);
            reachPrimaries(connection);
            return new Link(connection, connection.async());
        }
        var connection = ((RedisClient) client).connect(ByteArrayCodec.INSTANCE);
        return new Link(connection, connection.async());
    }

    /**
     * Lettuce would connect to a node on demand, and reject the command that asked. A node that cannot be reached is
     * left out, as it may hold none of our keys.
     */
    private static void reachPrimaries(StatefulRedisClusterConnection<?, ?> cluster) {
        var attempts = cluster.getPartitions().stream()
                .filter(node -> node.is(NodeFlag.UPSTREAM) && !node.is(NodeFlag.FAIL))
                .map(node -> cluster.getConnectionAsync(
                        node.getUri().getHost(), node.getUri().getPort()))
                .toArray(CompletableFuture<?>[]::new);
        CompletableFuture.allOf(attempts).exceptionally(unreachable -> null).join();
    }

    @Override
    public void close() {
        servers.forEach(LettuceConnectionFactory::destroy);
        resources.shutdown(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(2, TimeUnit.SECONDS);
    }

    /** An open connection. Closing it fails the commands that are under way. */
    record Link(StatefulConnection<?, ?> connection, RedisClusterAsyncCommands<byte[], byte[]> commands) {

        void close() {
            // Shutting a client down closes its connections, and Lettuce warns about closing one again.
            if (!(connection instanceof RedisChannelHandler<?, ?> handler && handler.isClosed())) {
                connection.close();
            }
        }
    }
}
