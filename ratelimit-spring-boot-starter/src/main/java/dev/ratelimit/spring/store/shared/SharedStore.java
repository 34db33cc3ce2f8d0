package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.AllOrNothing;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.OverrideStore;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;
import org.springframework.scheduling.support.TaskUtils;

/**
 * Keeps usage where all instances of an application share it. A call is answered by the first of these that can: the
 * {@link RefusalCache}, {@link Leases}, the {@link Backend} through the {@link Batcher}, and {@link Unanswered}.
 */
public final class SharedStore implements Store, OverrideStore, AutoCloseable {

    /** How long a hold lasts unless it is renewed, and so how long the holds of a dead instance block others. */
    public static final Duration HOLD_LIFE = Duration.ofSeconds(25);

    private static final Log log = LogFactory.getLog(SharedStore.class);
    private static final Duration SHUTDOWN = Duration.ofSeconds(1);

    final TimeSource time;
    final Backend backend;
    final EvictionWatch evictions;
    final Deletions deletions;

    private final HeapBound bound;
    private final StoreStatus status;
    private final CircuitBreaker breaker;
    private final Batcher batcher;
    private final CatchUp catchUp;
    private final ScheduledExecutorService chores;
    private final List<SharedKeyspace> keyspaces = new CopyOnWriteArrayList<>();
    private volatile int holdsRestoredIn;

    /** Connects, or starts in an outage if the store is down. */
    SharedStore(Backend backend, Duration timeout, HeapBound bound, StoreStatus status, TimeSource time) {
        this.backend = backend;
        this.bound = bound;
        this.status = status;
        this.time = time;
        var threads = new CustomizableThreadFactory("ratelimit-store-");
        threads.setDaemon(true);
        breaker = new CircuitBreaker(backend, timeout, status, threads);
        batcher = new Batcher(backend, breaker);
        catchUp = new CatchUp(this, keyspaces, breaker);
        deletions = new Deletions(backend, breaker, status);
        evictions = new EvictionWatch(backend, status);
        evictions.check();
        // Catching up and reconnecting block, and must not keep a hold from being renewed.
        chores = Executors.newScheduledThreadPool(4, threads);
        repeat(this::tidy, Leases.LIFE.dividedBy(2));
        repeat(this::deliver, Duration.ofMillis(100));
        repeat(backend::followSettings, Duration.ofSeconds(1));
        repeat(evictions::check, Duration.ofSeconds(5));
        repeat(backend::deleteRecovered, Duration.ofSeconds(20));
    }

    @Override
    public String type() {
        return backend.type();
    }

    /** Returns how the store is doing. */
    public StoreStatus status() {
        return status;
    }

    private void repeat(Runnable chore, Duration pause) {
        Runnable guarded = TaskUtils.decorateTaskWithErrorHandler(
                chore, error -> log.debug("Could not look after " + backend.name(), error), true);
        var unused = chores.scheduleWithFixedDelay(guarded, pause.toNanos(), pause.toNanos(), TimeUnit.NANOSECONDS);
    }

    @Override
    public Keyspace open(StoreOptions options) {
        if (options.lease() > 1 && options.hasHolds()) {
            throw new InvalidSettingException(
                    "ratelimit.policies." + options.policy() + ".lease",
                    options.lease(),
                    "count-only settles each request with the store, so it cannot spend from a lease. Remove either.");
        }
        SharedKeyspace keyspace = new SharedKeyspace(this, options, bound, backend::clockOffset);
        keyspaces.add(keyspace);
        return keyspace;
    }

    @Override
    public CompletableFuture<List<Result>> execute(Call call) {
        List<Result> recalled = RefusalCache.recall(call, time);
        if (recalled != null) {
            return CompletableFuture.completedFuture(recalled);
        }
        // Later calls go to the store behind these changes, so none may be answered by what came before them.
        for (int i = 0; i < call.changes().size(); i++) {
            SharedKeyspace.of(call.changes().get(i)).changed(call.changes().get(i));
        }
        return AllOrNothing.execute(call, this::partOf, this::ask).thenApply(results -> remember(call, results));
    }

    @Override
    public List<Result> await(CompletableFuture<List<Result>> results) {
        batcher.stayAwakeFor(results);
        return results.join();
    }

    private Object partOf(Operation operation) {
        if (isBlocked(operation)) {
            return operation;
        }
        return SharedKeyspace.of(operation).leases == null ? backend.shardOf(operation) : operation.target();
    }

    private static boolean isBlocked(Operation operation) {
        return operation instanceof Acquire request && !request.limits().canFit(0);
    }

    private CompletableFuture<List<Result>> ask(Call part) {
        SharedKeyspace keyspace = SharedKeyspace.of(part.first());
        if (isBlocked(part.first())) {
            return CompletableFuture.completedFuture(
                    part.acquires().stream().map(keyspace::neverFits).toList());
        }
        return keyspace.leases == null ? send(part) : keyspace.leases.execute(part);
    }

    /** Sends a call on one shard, behind whatever the store is owed for its keys. */
    CompletableFuture<List<Result>> send(Call asked) {
        Call call = asked.changes().isEmpty() ? asked : withoutLocalChanges(asked);
        if (call.size() == 0) {
            return CompletableFuture.completedFuture(List.of());
        }
        if (!canSend(call.first())) {
            return answerHere(List.of(), call, NoAnswerException.notSent());
        }
        List<Change> owed = List.of();
        for (int i = 0; i < call.size(); i++) {
            Operation operation = call.operation(i);
            List<Change> more = SharedKeyspace.of(operation).local.takeOwed(operation.key());
            owed = more.isEmpty()
                    ? owed
                    : Stream.concat(owed.stream(), more.stream()).toList();
        }
        return send(owed, call);
    }

    /** Settles the grants that were made in an outage, and drops what is owed for the keys that are being reset. */
    private static Call withoutLocalChanges(Call call) {
        List<Change> forStore = new ArrayList<>(call.changes().size());
        for (Change change : call.changes()) {
            LocalKeys local = SharedKeyspace.of(change).local;
            if (change instanceof Change.Settle settle) {
                boolean isHeldInStore = local.holds.end(settle.grant());
                if (LocalKey.hasGranted(settle.grant())) {
                    local.oweSettlement(settle, local.settle(settle));
                    if (isHeldInStore) {
                        local.oweAsIs(LocalKeys.release(settle.grant()));
                    }
                    continue;
                }
            }
            if (change instanceof Change.Reset) {
                local.forget(change.key());
            }
            forStore.add(change);
        }
        return new Call(forStore, call.acquires());
    }

    private boolean reaches(Operation operation) {
        return !breaker.isOpen(backend.shardOf(operation));
    }

    /** Returns whether a call for a key could go to the store now. */
    boolean canSend(Keyspace keyspace, String key) {
        // Any operation would do, as only its key is read.
        return canSend(new Change.Reset(keyspace, key));
    }

    private boolean canSend(Operation operation) {
        return !batcher.isFull()
                && !deletions.isDue(operation.keyspace().options.policy())
                && (status.outages.isEmpty() || reaches(operation));
    }

    CompletableFuture<List<Result>> send(List<Change> owed, Call call) {
        Call whole = owed.isEmpty()
                ? call
                : new Call(Stream.concat(owed.stream(), call.changes().stream()).toList(), call.acquires());
        evictions.noteUse();
        restoreHolds();
        return batcher.submit(whole)
                .thenApply(results -> learn(whole, results))
                .exceptionallyCompose(error -> error.getCause() instanceof NoAnswerException noAnswer
                        ? answerHere(owed, call, noAnswer)
                        : CompletableFuture.failedFuture(error));
    }

    private List<Result> learn(Call call, List<Result> results) {
        for (int i = 0; i < call.changes().size(); i++) {
            SharedKeyspace.of(call.changes().get(i))
                    .local
                    .delivered(call.changes().get(i));
        }
        long now = time.epochNanos();
        List<Result> told = new ArrayList<>(results.size());
        for (int i = 0; i < results.size(); i++) {
            told.add(SharedKeyspace.of(results.get(i).request()).local.answered(results.get(i), now));
        }
        return told;
    }

    private CompletableFuture<List<Result>> answerHere(List<Change> owed, Call call, NoAnswerException noAnswer) {
        status.failures.add(
                call.changes().isEmpty() ? call.size() : call.changes().size());
        return new Unanswered(call, noAnswer.fate).answer(owed);
    }

    /** Keeps the refusal caches up to date. Only the store's own answers have a spending, and only they are kept. */
    private List<Result> remember(Call call, List<Result> results) {
        call.changes().forEach(change -> SharedKeyspace.of(change).changed(change));
        for (Result result : results) {
            if (result.spending() != null || result.isGrant()) {
                SharedKeyspace.of(result.request()).refusals.note(new TimedResult(result, time.epochNanos()));
            }
        }
        return results;
    }

    /** Learns that the store may be owed something for an operation's key. */
    void noteDebt(Operation operation) {
        if (reaches(operation)) {
            catchUp.expect();
        }
    }

    /** Ends the leases that have run out, and renews the holds that are due. */
    void tidy() {
        long now = time.epochNanos();
        for (SharedKeyspace keyspace : keyspaces) {
            if (keyspace.leases != null) {
                keyspace.leases.expire(now);
            }
        }
        restoreHolds();
        renewHolds(false);
    }

    /** After an outage, puts this instance's holds into the store before anything is decided there without them. */
    private void restoreHolds() {
        if (holdsRestoredIn != breaker.generation()) {
            synchronized (this) {
                int generation = breaker.generation();
                if (holdsRestoredIn != generation) {
                    renewHolds(true);
                    holdsRestoredIn = generation;
                }
            }
        }
    }

    private void renewHolds(boolean restore) {
        long now = time.epochNanos();
        for (SharedKeyspace keyspace : keyspaces) {
            keyspace.local.holds.renew(now, restore, this::reaches, change -> {
                var unused = batcher.submit(Call.of(change));
            });
        }
    }

    /** Delivers what the store is owed. Deletions go first, or they would undo the charges. */
    void deliver() {
        deletions.retry(catchUp::expect);
        catchUp.run(() -> !chores.isShutdown());
    }

    @Override
    public Map<String, String> overrides() {
        return breaker.call(backend.shardOf(null), again -> backend.overrides())
                .inTime
                .join();
    }

    @Override
    public void setOverride(String name, @Nullable String value) {
        breaker.call(backend.shardOf(null), again -> backend.setOverride(name, value))
                .inTime
                .join();
    }

    /** Returns the unspent leases, delivers what is owed, and lets the settlements under way arrive. */
    @Override
    public void close() {
        chores.shutdownNow();
        keyspaces.stream()
                .map(keyspace -> keyspace.leases)
                .filter(Objects::nonNull)
                .forEach(leases -> leases.expire(Long.MAX_VALUE));
        long deadline = System.nanoTime() + SHUTDOWN.toNanos();
        catchUp.run(() -> deadline - System.nanoTime() > 0);
        try {
            batcher.drain(SHUTDOWN);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        breaker.close();
    }
}
