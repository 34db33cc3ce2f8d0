package dev.ratelimit.spring.store.jdbc;

import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What sets one kind of database apart. */
enum Dialect {
    POSTGRESQL("PostgreSQL", "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"),
    MYSQL("MySQL", "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"),
    H2("H2", "SELECT CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * 1000000 AS BIGINT)");

    /** A wrapping driver puts its own name first, as in {@code jdbc:otel:postgresql:}. */
    private static final Pattern DRIVER = Pattern.compile("jdbc:(?:[\\w-]+:)*?(postgresql|mysql|mariadb|h2):");

    final String title;

    /** Selects the time in microseconds. */
    final String clock;

    Dialect(String title, String clock) {
        this.title = title;
        this.clock = clock;
    }

    /** Goes by the URL, so that it is known while the database is down. */
    static Dialect of(String url) {
        Matcher driver = DRIVER.matcher(url.toLowerCase(Locale.ROOT));
        if (!driver.lookingAt()) {
            // The URL stays out of the message, as it may hold a password.
            throw new InvalidSettingException(
                    "ratelimit.jdbc.url",
                    null,
                    "The JDBC store needs a URL that starts with jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: or jdbc:h2:.");
        }
        return driver.group(1).equals("mariadb")
                ? MYSQL
                : valueOf(driver.group(1).toUpperCase(Locale.ROOT));
    }

    String script() {
        return "dev/ratelimit/spring/store/jdbc/schema-" + name().toLowerCase(Locale.ROOT) + ".sql";
    }

    /** Returns the driver's properties that make it give up on a silent server. */
    Map<String, String> timeouts(Duration limit) {
        String value = String.valueOf(this == POSTGRESQL ? limit.toSeconds() : limit.toMillis());
        return this == H2 ? Map.of("NETWORK_TIMEOUT", value) : Map.of("connectTimeout", value, "socketTimeout", value);
    }
}
