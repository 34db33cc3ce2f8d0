package dev.ratelimit.spring.store.jdbc;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.serialized.SerializedBackend;
import dev.ratelimit.spring.store.serialized.Transaction;
import dev.ratelimit.spring.store.shared.NotRunException;
import dev.ratelimit.spring.support.Causes;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Runs each batch as one transaction: it locks the rows, reads the database's clock, decides, writes and commits. */
final class JdbcBackend extends SerializedBackend {

    private static final String ONLY_SHARD = "";
    private static final char AFTER_HEX = 'g';
    private static final int MOST_CONFLICTS = 16;

    private final Connections connections;
    private final Schema schema;
    private final Table table;
    private final ExecutorService threads;

    /** Until the database has told its time, the wall clock stands in for it. */
    private volatile long clockOffset;

    /** Work on a connection, which ends its transaction unless it throws. */
    private interface Work<T> {

        T on(Connection connection) throws SQLException;
    }

    /**
     * Creates the back end, which is not connected yet.
     *
     * @param application says where the database is, unless the settings do; its own connections are left alone
     */
    JdbcBackend(Supplier<DataSource> application, JdbcStoreConfiguration.Settings settings, TimeSource time) {
        super(settings.prefix(), true, time);
        connections = new Connections(application, settings);
        Timeouts timeouts = new Timeouts(settings.timeout());
        schema = new Schema(settings.table(), connections.dialect, settings.initializeSchema(), timeouts);
        table = connections.dialect == Dialect.POSTGRESQL
                ? new PostgresTable(settings.table(), timeouts)
                : new Table(settings.table(), connections.dialect, timeouts);
        var factory = new CustomizableThreadFactory("ratelimit-jdbc-");
        factory.setDaemon(true);
        threads = Executors.newCachedThreadPool(factory);
        clockOffset = time.correctionNanos();
    }

    @Override
    public String name() {
        return connections.dialect.title;
    }

    @Override
    public String type() {
        return "jdbc";
    }

    @Override
    public boolean gathersCalls() {
        return true;
    }

    @Override
    public String shardOf(@Nullable Operation operation) {
        return ONLY_SHARD;
    }

    @Override
    public String nodeOf(String shard) {
        return "";
    }

    @Override
    public long clockOffset() {
        return clockOffset;
    }

    @Override
    public void connect(String shard, Duration limit) {
        Connection connection = null;
        try {
            connection = connections.open();
            schema.require(connection);
            table.prepare(connection);
            // Only now, because a database in memory ends with its last connection.
            connections.closeIdle();
            connections.release(connection);
            connection = null;
            long start = System.nanoTime();
            withConnection(each -> transact(each, Transaction.probe(names.probe()), () -> true), () -> true);
            if (System.nanoTime() - start > limit.toNanos()) {
                throw new SQLTimeoutException("No answer in " + limit.toMillis() + " ms");
            }
        } catch (SQLException | NotRunException e) {
            if (Causes.first(e, SQLException.class::isInstance) instanceof SQLException cause
                    && SqlStates.isMisconfigured(cause)) {
                throw new InvalidSettingException(
                        "ratelimit.jdbc",
                        null,
                        name() + " turned the store away. Check its login, and that it may select, insert, update and "
                                + "delete in its table: " + cause.getMessage());
            }
            throw NotRunException.outage(e);
        } finally {
            JdbcUtils.closeConnection(connection);
        }
    }

    @Override
    protected <T> CompletableFuture<T> run(Transaction<T> transaction, BooleanSupplier again) {
        return inBackground(connection -> transact(connection, transaction, again), again);
    }

    private <T> T transact(Connection connection, Transaction<T> transaction, BooleanSupplier again)
            throws SQLException {
        long start = System.nanoTime();
        Table.Locked locked = table.lock(connection, transaction.names());
        clockOffset = locked.now() - time.epochNanos();
        Transaction.Outcome<T> outcome = transaction.run(locked.rows(), locked.now());
        if (outcome.writes().isEmpty()) {
            connection.rollback();
            return outcome.answer();
        }
        if (!again.getAsBoolean()) {
            throw NotRunException.outage();
        }
        if (System.nanoTime() - start > table.timeouts.silence().toNanos() / 2) {
            // After a pause the database may have ended the transaction. Finding that out now leaves nothing in doubt.
            table.now(connection);
        }
        Map<Boolean, List<Transaction.Write>> exists = outcome.writes().stream()
                .collect(Collectors.partitioningBy(write -> locked.rows().containsKey(write.name())));
        boolean isCommitting = table.commitsWithWrite();
        try {
            table.write(
                    connection,
                    exists.getOrDefault(false, List.of()),
                    exists.getOrDefault(true, List.of()),
                    locked.now());
            isCommitting = true;
            connection.commit();
        } catch (SQLException e) {
            if (isCommitting && !SqlStates.isRolledBack(e)) {
                throw new CompletionException(e);
            }
            throw e;
        }
        return outcome.answer();
    }

    private <T> CompletableFuture<T> inBackground(Work<T> work, BooleanSupplier again) {
        return CompletableFuture.supplyAsync(() -> withConnection(work, again), threads);
    }

    /** An {@link SQLException} of the work means that it has changed nothing, so that it can run again. */
    private <T> T withConnection(Work<T> work, BooleanSupplier again) {
        for (int attempt = 1; ; attempt++) {
            Connection connection = connections.reuse();
            boolean mayBeStale = connection != null;
            try {
                if (connection == null) {
                    connection = connections.open();
                    table.prepare(connection);
                }
                T answer = untilNoConflict(work, connection);
                connections.release(connection);
                connection = null;
                return answer;
            } catch (SQLException e) {
                connections.closeIdle();
                if (attempt > 1 || !mayBeStale || !again.getAsBoolean()) {
                    throw NotRunException.outage(e);
                }
            } finally {
                JdbcUtils.closeConnection(connection);
            }
        }
    }

    private static <T> T untilNoConflict(Work<T> work, Connection connection) throws SQLException {
        for (int conflicts = 0; ; conflicts++) {
            try {
                return work.on(connection);
            } catch (SQLException e) {
                if (!SqlStates.isConflict(e) || conflicts == MOST_CONFLICTS) {
                    throw e;
                }
                connection.rollback();
            }
        }
    }

    @Override
    public Supplier<CompletableFuture<Boolean>> deletion(String policy) {
        String start = names.policy(policy) + Fingerprint.PREFIX;
        // It passes over each id once, or keys that are in use would be deleted again and again.
        AtomicReference<String> last = new AtomicReference<>(start);
        return () -> inBackground(
                        connection ->
                                table.deleteBetween(connection, Objects.requireNonNull(last.get()), start + AFTER_HEX),
                        () -> true)
                .thenApply(more -> {
                    more.ifPresent(last::set);
                    return more.isPresent();
                });
    }

    /** Each batch is followed by a pause as long as it took, which leaves the database half of its time. */
    @Override
    public void deleteRecovered() {
        for (boolean more = true; more && !threads.isShutdown(); ) {
            long start = System.nanoTime();
            more = inBackground(table::deleteRecovered, () -> true).join().isPresent();
            LockSupport.parkNanos(System.nanoTime() - start);
        }
    }

    @Override
    public void close() {
        threads.shutdown();
        connections.close();
    }
}
