package dev.ratelimit.spring.store.jdbc;

import static dev.ratelimit.spring.support.DatabaseServer.PASSWORD;
import static dev.ratelimit.spring.support.DatabaseServer.USER;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.serialized.StoredStates;
import dev.ratelimit.spring.store.shared.Backend;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.support.DatabaseServer;
import dev.ratelimit.spring.support.H2Server;
import dev.ratelimit.spring.support.MariaDbServer;
import dev.ratelimit.spring.support.PostgresServer;
import dev.ratelimit.spring.support.ServerProcess;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.SimpleDriverDataSource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

/** A schema of a test's own, with the store's table in it. */
public final class JdbcFixture implements StoreFixture {

    final JdbcTemplate database;

    private final DatabaseServer server;
    private final String url;

    private JdbcFixture(DatabaseServer server, String url) {
        this.server = server;
        this.url = url;
        var source = new DriverManagerDataSource(url, USER, PASSWORD);
        new ResourceDatabasePopulator(new ClassPathResource(Dialect.of(url).script())).execute(source);
        database = new JdbcTemplate(source);
    }

    public static JdbcFixture embeddedH2() {
        return new JdbcFixture(null, embeddedUrl());
    }

    public static JdbcFixture h2Server() {
        return on(H2Server.shared());
    }

    public static JdbcFixture postgresql() {
        return on(PostgresServer.shared());
    }

    /** Its statements stay text on the wire, so that a relay can tell a commit. */
    public static JdbcFixture legiblePostgresql() {
        DatabaseServer server = PostgresServer.shared();
        return new JdbcFixture(server, server.newSchema() + "&prepareThreshold=0");
    }

    public static JdbcFixture mariadb() {
        return on(MariaDbServer.shared());
    }

    private static JdbcFixture on(DatabaseServer server) {
        return new JdbcFixture(server, server.newSchema());
    }

    static String embeddedUrl() {
        return "jdbc:h2:mem:" + UUID.randomUUID() + ";DB_CLOSE_DELAY=-1";
    }

    public static Backend connect(String address, String prefix, Duration timeout, TimeSource time) {
        return new JdbcBackend(() -> null, settings(address, prefix, timeout), time);
    }

    private static JdbcStoreConfiguration.Settings settings(String url, String prefix, Duration timeout) {
        return new JdbcStoreConfiguration.Settings(
                url, USER, PASSWORD, InitializeSchema.NEVER, "rate_limits", prefix, timeout);
    }

    @Override
    public Backend onStoppedClock(TimeSource time) {
        var source = new SimpleDriverDataSource(new StoppedClockDriver(), url, USER, PASSWORD);
        return new JdbcBackend(() -> source, settings(null, PREFIX, Instances.AMPLE), time);
    }

    @Override
    public void setClock(long epochNanos) {
        StoppedClockDriver.setClock(url, epochNanos);
    }

    @Override
    public String address() {
        return url;
    }

    @Override
    public ServerProcess server() {
        return Objects.requireNonNull(server, "An embedded database has no server");
    }

    @Override
    public List<String> properties() {
        return List.of(
                "ratelimit.store=jdbc",
                "ratelimit.jdbc.url=" + url,
                "ratelimit.jdbc.username=" + USER,
                "ratelimit.jdbc.password=" + PASSWORD,
                "ratelimit.jdbc.timeout=30s");
    }

    @Override
    public void beginOutage() {
        database.execute("ALTER TABLE rate_limits RENAME TO away");
    }

    @Override
    public void endOutage() {
        database.execute("ALTER TABLE IF EXISTS away RENAME TO rate_limits");
    }

    @Override
    public String writeTo(String text) {
        // H2's commit is a number on the wire, so there it is the statement before it.
        return switch (Dialect.of(url)) {
            case H2 -> "(?s)(INSERT|MERGE) INTO.*" + text;
            default -> "(?s)" + text + ".*COMMIT";
        };
    }

    @Override
    public List<String> names() {
        return database.queryForList("SELECT id FROM rate_limits", String.class);
    }

    @Override
    public long keysWithHolds() {
        return database.queryForList("SELECT state FROM rate_limits WHERE id LIKE '%sha256=%'", byte[].class).stream()
                .filter(StoredStates::hasHolds)
                .count();
    }

    @Override
    public void close() {
        if (server == null) {
            database.execute("DROP ALL OBJECTS");
        }
    }
}
