package dev.ratelimit.spring.store.memcached;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.serialized.SerializedBackend;
import dev.ratelimit.spring.store.serialized.Transaction;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Keeps each key on one of several servers. A swap spans one key, so each is a shard of its own. */
final class MemcachedBackend extends SerializedBackend {

    private final List<Server> servers;
    private final Duration timeout;

    MemcachedBackend(MemcachedStoreConfiguration.Settings settings, TimeSource time) {
        super(settings.prefix(), false, time);
        this.timeout = settings.timeout();
        this.servers = Address.parse(settings.servers()).stream()
                .map(address -> new Server(address, timeout, () -> time.epochNanos() + time.correctionNanos()))
                .toList();
    }

    @Override
    public String name() {
        return "Memcached";
    }

    @Override
    public String shardOf(@Nullable Operation operation) {
        return operation == null ? names.overrides() : names.of(operation);
    }

    @Override
    public String nodeOf(String shard) {
        return servers.size() == 1 ? "" : serverOf(shard).address.toString();
    }

    private Server serverOf(String name) {
        return Collections.max(servers, Comparator.comparingLong(server -> server.address.claimTo(name)));
    }

    /** The client reconnects by itself, also when a server has been silent for a while. */
    @Override
    public void connect(String shard, Duration limit) {
        Server server = serverOf(shard);
        server.connected(limit)
                .thenCompose(done -> server.run(Transaction.probe(names.probe()), () -> true)
                        .orTimeout(limit.toNanos(), TimeUnit.NANOSECONDS))
                .join();
    }

    @Override
    public long clockOffset() {
        return time.correctionNanos();
    }

    @Override
    protected <T> CompletableFuture<T> run(Transaction<T> transaction, BooleanSupplier again) {
        return serverOf(transaction.names().first()).run(transaction, again);
    }

    @Override
    public Supplier<CompletableFuture<Boolean>> deletion(String policy) {
        return () ->
                onAll(server -> server.startGeneration(names.policy(policy))).thenApply(done -> false);
    }

    @Override
    public Map<String, Long> evictedKeys() {
        Map<String, Long> counts = new ConcurrentHashMap<>();
        onAll(server -> server.evictedKeys().thenAccept(count -> counts.put(server.address.toString(), count)))
                .orTimeout(timeout.toNanos(), TimeUnit.NANOSECONDS)
                .exceptionally(silent -> null)
                .join();
        return Map.copyOf(counts);
    }

    private CompletableFuture<?> onAll(Function<Server, CompletableFuture<?>> command) {
        return CompletableFuture.allOf(servers.stream().map(command).toArray(CompletableFuture<?>[]::new));
    }

    @Override
    public void close() {
        servers.forEach(Server::close);
    }
}
