package dev.ratelimit.spring.store.jdbc;

import dev.ratelimit.spring.store.serialized.Transaction;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** The statements on the store's table. Every transaction locks its rows in the order of their ids. */
class Table {

    /** Rounding keeps most writes from touching the index on the expiry. */
    private static final long EXPIRY_STEP = TimeUnit.MINUTES.toSeconds(1);

    private static final int DELETED_AT_ONCE = 200;

    protected final String name;
    protected final Dialect dialect;

    final Timeouts timeouts;

    /** The rows that exist, and the database's time after they were locked. */
    record Locked(Map<String, byte[]> rows, long now) {}

    Table(String name, Dialect dialect, Timeouts timeouts) {
        this.name = name;
        this.dialect = dialect;
        this.timeouts = timeouts;
    }

    /** Sets up a new connection. At a stricter isolation, MySQL would lock the gap around a missing row. */
    final void prepare(Connection connection) throws SQLException {
        if (dialect == Dialect.MYSQL) {
            // Only MariaDB runs the comment. MySQL cannot tell an idle transaction from an idle connection.
            try (Statement statement = connection.createStatement()) {
                statement.execute("""
                        SET SESSION innodb_lock_wait_timeout = %1$s, lock_wait_timeout = %1$s, wait_timeout = 30
                        /*M! , wait_timeout = DEFAULT, idle_transaction_timeout = %2$s */""".formatted(
                                timeouts.lock().toSeconds(),
                                Math.max(1, timeouts.silence().toSeconds())));
            }
        }
        if (connection.getTransactionIsolation() != Connection.TRANSACTION_READ_COMMITTED) {
            connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        }
        connection.setAutoCommit(false);
    }

    Locked lock(Connection connection, SortedSet<String> ids) throws SQLException {
        String sql = "SELECT id, state FROM " + name + " WHERE id IN (" + times(ids.size(), "?")
                + ") ORDER BY id FOR UPDATE";
        try (PreparedStatement select = statement(connection, sql, ids)) {
            return new Locked(rowsIn(select.executeQuery()), now(connection));
        }
    }

    static Map<String, byte[]> rowsIn(ResultSet found) throws SQLException {
        Map<String, byte[]> rows = new HashMap<>();
        while (found.next()) {
            rows.put(found.getString(1), found.getBytes(2));
        }
        return rows;
    }

    final long now(Connection connection) throws SQLException {
        try (PreparedStatement select = connection.prepareStatement(dialect.clock)) {
            return timeIn(select.executeQuery());
        }
    }

    static long timeIn(ResultSet time) throws SQLException {
        time.next();
        return TimeUnit.MICROSECONDS.toNanos(time.getLong(1));
    }

    /**
     * Writes rows. A missing row cannot be locked, so this fails on a duplicate if another instance has added one first.
     * The new rows go first: whoever waits for one of them then holds no row that others could wait to add.
     */
    void write(Connection connection, List<Transaction.Write> added, List<Transaction.Write> changed, long now)
            throws SQLException {
        write(connection, "INSERT", "", added, now);
        if (dialect == Dialect.H2) {
            write(connection, "MERGE", "", changed, now);
        } else {
            write(
                    connection,
                    "INSERT",
                    " ON DUPLICATE KEY UPDATE state = VALUES(state), expires_at = VALUES(expires_at)",
                    changed,
                    now);
        }
    }

    private void write(Connection connection, String verb, String end, List<Transaction.Write> rows, long now)
            throws SQLException {
        if (!rows.isEmpty()) {
            String sql =
                    verb + " INTO " + name + " (id, state, expires_at) VALUES " + times(rows.size(), "(?, ?, ?)") + end;
            List<Object> values = new ArrayList<>();
            rows.forEach(row -> Collections.addAll(values, row.name(), row.bytes(), expiryOf(row, now)));
            try (PreparedStatement statement = statement(connection, sql, values)) {
                statement.executeUpdate();
            }
        }
    }

    /** Returns whether {@link #write} also commits. */
    boolean commitsWithWrite() {
        return false;
    }

    /** Returns seconds since 1970. */
    static long expiryOf(Transaction.Write row, long now) {
        long seconds = TimeUnit.NANOSECONDS.toSeconds(now) + TimeUnit.NANOSECONDS.toSeconds(row.life()) + 2;
        return (seconds / EXPIRY_STEP + 1) * EXPIRY_STEP;
    }

    /** Deletes a few of the rows that have recovered. Returns the last of them if there may be more. */
    final Optional<String> deleteRecovered(Connection connection) throws SQLException {
        return deleteSome(connection, "expires_at < ?", "", List.of(TimeUnit.NANOSECONDS.toSeconds(now(connection))));
    }

    /** Deletes the first few rows between two ids. Returns the last of them if there may be more. */
    final Optional<String> deleteBetween(Connection connection, String after, String before) throws SQLException {
        return deleteSome(connection, "id > ? AND id < ?", " ORDER BY id", List.of(after, before));
    }

    private Optional<String> deleteSome(Connection connection, String condition, String order, List<?> values)
            throws SQLException {
        SortedSet<String> ids = new TreeSet<>();
        String sql = "SELECT id FROM " + name + " WHERE " + condition + order + " LIMIT " + DELETED_AT_ONCE;
        try (PreparedStatement select = statement(connection, sql, values);
                ResultSet found = select.executeQuery()) {
            while (found.next()) {
                ids.add(found.getString(1));
            }
        }
        if (!ids.isEmpty()) {
            lock(connection, ids);
            // A row may have been used again before it was locked.
            sql = "DELETE FROM " + name + " WHERE id IN (" + times(ids.size(), "?") + ") AND " + condition;
            try (PreparedStatement delete = statement(
                    connection,
                    sql,
                    Stream.concat(ids.stream(), values.stream()).toList())) {
                delete.executeUpdate();
            }
        }
        connection.commit();
        return ids.size() == DELETED_AT_ONCE ? Optional.of(ids.last()) : Optional.empty();
    }

    private static String times(int count, String placeholder) {
        return String.join(", ", Collections.nCopies(count, placeholder));
    }

    /** Whoever gets an exception closes the connection, and the statement with it. */
    static PreparedStatement statement(Connection connection, String sql, Collection<?> values) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        int position = 0;
        for (Object value : values) {
            statement.setObject(++position, value);
        }
        return statement;
    }
}
