package dev.ratelimit.spring.store.jdbc;

import java.sql.SQLException;
import java.util.Set;
import java.util.stream.Stream;

/** What a database's errors mean to the store. */
final class SqlStates {

    /** Too many connections or statements for a user, which MySQL files under bad syntax. */
    private static final Set<Integer> MYSQL_USER_IS_BUSY = Set.of(1203, 1226);

    private SqlStates() {}

    /** Returns whether a transaction has lost a race for a row, by a duplicate or a deadlock, and can run again. */
    static boolean isConflict(SQLException error) {
        return is(error, "23", "40001", "40P01", "90131");
    }

    /** Returns whether a failed commit has certainly not happened: after a conflict, a timeout or a full disk. */
    static boolean isRolledBack(SQLException error) {
        return isConflict(error) || is(error, "22", "25006", "25P03", "42", "53", "55P03", "57014");
    }

    static boolean isMissingTable(SQLException error) {
        return is(error, "42P01", "42S02", "42S03", "42S04");
    }

    /** Returns whether a login, a permission, a database or a column is wrong, so that waiting will not help. */
    static boolean isMisconfigured(SQLException error) {
        return is(error, "28", "3D", "3F", "42", "90079", "90096")
                && !MYSQL_USER_IS_BUSY.contains(error.getErrorCode());
    }

    private static boolean is(SQLException error, String... starts) {
        return Stream.of(starts).anyMatch(String.valueOf(error.getSQLState())::startsWith);
    }
}
