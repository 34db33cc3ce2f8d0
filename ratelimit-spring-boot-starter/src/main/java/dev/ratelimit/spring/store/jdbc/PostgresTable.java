package dev.ratelimit.spring.store.jdbc;

import dev.ratelimit.spring.store.serialized.Transaction;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;

/** The table in PostgreSQL, where a transaction takes two round trips, and the same statements whatever its size. */
final class PostgresTable extends Table {

    private final String lock;
    private final String add;
    private final String change;

    PostgresTable(String name, Timeouts timeouts) {
        super(name, Dialect.POSTGRESQL, timeouts);
        // The settings end with the transaction, as a pooler may give the session to others. The plan is made once, and
        // must still use the index when a table that was empty has grown.
        lock = """
                SELECT set_config('idle_in_transaction_session_timeout', '%s', true), set_config('lock_timeout', '%s', true),
                  set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true);
                SELECT id, state FROM %s WHERE id = ANY(?) ORDER BY id FOR UPDATE;
                %s""".formatted(timeouts.silence().toMillis(), timeouts.lock().toMillis(), name, dialect.clock);
        String insert = "INSERT INTO " + name
                + " (id, state, expires_at) SELECT * FROM unnest(?::text[], ?::bytea[], ?::int8[])";
        add = insert + ";";
        change = insert + " ON CONFLICT (id) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at;";
    }

    @Override
    Locked lock(Connection connection, SortedSet<String> ids) throws SQLException {
        try (PreparedStatement statements = connection.prepareStatement(lock)) {
            statements.setObject(1, ids.toArray(String[]::new));
            statements.execute();
            statements.getMoreResults();
            Map<String, byte[]> rows = rowsIn(statements.getResultSet());
            statements.getMoreResults();
            return new Locked(rows, timeIn(statements.getResultSet()));
        }
    }

    @Override
    void write(Connection connection, List<Transaction.Write> added, List<Transaction.Write> changed, long now)
            throws SQLException {
        List<Object> columns = new ArrayList<>();
        for (List<Transaction.Write> rows : List.of(added, changed)) {
            if (!rows.isEmpty()) {
                columns.add(rows.stream().map(Transaction.Write::name).toArray(String[]::new));
                columns.add(rows.stream().map(Transaction.Write::bytes).toArray(byte[][]::new));
                columns.add(rows.stream().mapToLong(row -> expiryOf(row, now)).toArray());
            }
        }
        String sql = (added.isEmpty() ? "" : add) + (changed.isEmpty() ? "" : change) + "COMMIT";
        try (PreparedStatement statements = statement(connection, sql, columns)) {
            statements.execute();
        }
    }

    @Override
    boolean commitsWithWrite() {
        return true;
    }
}
