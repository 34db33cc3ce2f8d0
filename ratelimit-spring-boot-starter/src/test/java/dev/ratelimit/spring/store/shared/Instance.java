package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;

/** One instance's shared store, with the parts that tests look at. */
public final class Instance implements AutoCloseable {

    public final StoreStatus status = new StoreStatus();
    public final Backend backend;
    public final SharedStore shared;

    private final AtomicLong roundTrips = new AtomicLong();
    private final Set<CompletableFuture<?>> underWay = ConcurrentHashMap.newKeySet();
    private volatile BiConsumer<List<Call>, Throwable> onFailure = (calls, error) -> {};

    Instance(Backend backend, Duration timeout, HeapBound bound, TimeSource time) {
        this.backend = backend;
        this.shared = new SharedStore(watched(), timeout, bound, status, time);
    }

    private Backend watched() {
        InvocationHandler handler = (proxy, method, arguments) -> {
            try {
                Object returned = method.invoke(backend, arguments);
                return method.getName().equals("send")
                        ? watch((List<?>) arguments[1], (CompletableFuture<?>) returned)
                        : returned;
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        };
        return (Backend)
                Proxy.newProxyInstance(Backend.class.getClassLoader(), new Class<?>[] {Backend.class}, handler);
    }

    @SuppressWarnings("CollectionUndefinedEquality") // Each future stands for itself.
    private CompletableFuture<?> watch(List<?> calls, CompletableFuture<?> reply) {
        roundTrips.incrementAndGet();
        underWay.add(reply);
        return reply.whenComplete((results, error) -> {
            underWay.remove(reply);
            if (error != null) {
                onFailure.accept(calls.stream().map(Call.class::cast).toList(), error);
            }
        });
    }

    /** Tells a listener of each batch of calls that the back end fails, before the store hears of it. */
    void onFailure(BiConsumer<List<Call>, Throwable> listener) {
        onFailure = listener;
    }

    /** Returns how many batches of calls have been sent. */
    public long roundTrips() {
        return roundTrips.get();
    }

    void awaitReplies() {
        underWay.forEach(reply -> reply.exceptionally(error -> null).join());
    }

    public Keyspace open(StoreOptions options) {
        return shared.open(options);
    }

    public boolean isDegraded() {
        return status.outage() != null;
    }

    @Override
    public void close() {
        shared.close();
    }
}
