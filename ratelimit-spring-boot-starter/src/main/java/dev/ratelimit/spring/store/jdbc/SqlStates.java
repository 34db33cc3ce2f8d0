package dev.ratelimit.spring.store.jdbc;

import java.sql.SQLException;
import java.util.stream.Stream;

/** What a database's errors mean to the store. */
final class SqlStates {

    private SqlStates() {}

    /** Returns whether a transaction has lost a race for a row, by a duplicate or a deadlock, and can run again. */
    static boolean isConflict(SQLException error) {
        return is(error, "23", "40", "90131");
    }

    /** Returns whether the connection has ended, so that a commit may or may not have happened. */
    static boolean isConnectionLost(SQLException error) {
        return error.getSQLState() == null || is(error, "08", "57", "70", "HY", "S1", "90");
    }

    static boolean isMissingTable(SQLException error) {
        return is(error, "42P01", "42S02", "42S03", "42S04");
    }

    /** Returns whether a login, a permission, a database or a column is wrong, so that waiting will not help. */
    static boolean isMisconfigured(SQLException error) {
        return is(error, "28", "3D", "3F", "42", "90079", "90096");
    }

    private static boolean is(SQLException error, String... starts) {
        return Stream.of(starts).anyMatch(String.valueOf(error.getSQLState())::startsWith);
    }
}
