package dev.ratelimit.spring.store.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.spring.support.InvalidSettingException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptException;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/** Sees to it that the store's table exists. */
final class Schema {

    private static final String PROPERTY = "ratelimit.jdbc.table";
    private static final Pattern NAME = Pattern.compile("(?:[A-Za-z_]\\w*\\.)?([A-Za-z_]\\w*)");

    private final String table;
    private final String unqualified;
    private final Dialect dialect;
    private final InitializeSchema initialize;
    private final Timeouts timeouts;

    Schema(String table, Dialect dialect, InitializeSchema initialize, Timeouts timeouts) {
        Matcher parts = NAME.matcher(table);
        if (!parts.matches()) {
            throw new InvalidSettingException(
                    PROPERTY,
                    table,
                    "Use letters, digits and underscores, such as rate_limits or billing.rate_limits.");
        }
        this.table = table;
        this.unqualified = parts.group(1);
        this.dialect = dialect;
        this.initialize = initialize;
        this.timeouts = timeouts;
    }

    /** Creates the table if it is missing and the settings allow it. The connection commits each statement. */
    void require(Connection connection) throws SQLException {
        if (exists(connection)) {
            return;
        }
        boolean isInMemory =
                dialect == Dialect.H2 && connection.getMetaData().getURL().contains(":mem:");
        if (initialize == InitializeSchema.NEVER || (initialize == InitializeSchema.EMBEDDED && !isInMemory)) {
            throw missing("set ratelimit.jdbc.initialize-schema to always.");
        }
        try {
            ScriptUtils.executeSqlScript(connection, new ByteArrayResource(script().getBytes(UTF_8), dialect.script()));
        } catch (ScriptException e) {
            // In PostgreSQL, the second of two instances fails even with IF NOT EXISTS.
            if (!exists(connection)) {
                throw missing("allow this user to: " + e.getMostSpecificCause().getMessage());
            }
        }
    }

    /** It asks by deleting nothing, as a user who may not delete would otherwise let the table grow unnoticed. */
    private boolean exists(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.setQueryTimeout((int) timeouts.lock().toSeconds());
            statement.execute("DELETE FROM " + table + " WHERE id = ''");
            return true;
        } catch (SQLException e) {
            if (SqlStates.isMissingTable(e)) {
                return false;
            }
            throw e;
        }
    }

    private String script() {
        try {
            return new ClassPathResource(dialect.script(), Schema.class.getClassLoader())
                    .getContentAsString(UTF_8)
                    .replaceAll("rate_limits(?=_expiry)", unqualified)
                    .replaceAll("rate_limits(?= )", table);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private InvalidSettingException missing(String alternative) {
        return new InvalidSettingException(
                PROPERTY,
                table,
                "The table is missing. Create it with the script classpath:" + dialect.script() + ", or "
                        + alternative);
    }
}
