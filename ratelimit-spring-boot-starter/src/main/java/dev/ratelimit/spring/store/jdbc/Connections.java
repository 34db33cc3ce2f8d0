package dev.ratelimit.spring.store.jdbc;

import com.zaxxer.hikari.HikariConfigMXBean;
import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.Objects;
import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.boot.jdbc.UnsupportedDataSourcePropertyException;
import org.springframework.jdbc.datasource.SimpleDriverDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.util.ClassUtils;

/**
 * The store's own connections, which stay out of the application's pool and its transactions. There are as many as there
 * have been transactions at once: one for decisions, and one each for live changes and deletions.
 */
final class Connections implements AutoCloseable {

    private static final boolean HAS_HIKARI =
            ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", Connections.class.getClassLoader());

    final Dialect dialect;

    private final Supplier<DataSource> application;
    private final JdbcStoreConfiguration.Settings settings;

    /** They take turns, so that none lies unused until a firewall forgets it. */
    private final Queue<Connection> idle = new ConcurrentLinkedQueue<>();

    private volatile boolean closed;

    Connections(Supplier<DataSource> application, JdbcStoreConfiguration.Settings settings) {
        this.application = application;
        this.settings = settings;
        this.dialect = Dialect.of(settings.url() != null ? settings.url() : String.valueOf(source().getUrl()));
        requireDriver(source());
    }

    /** Opens a connection that commits each statement. The settings are read anew, as the password may have changed. */
    Connection open() throws SQLException {
        SimpleDriverDataSource source = source();
        Properties properties = new Properties();
        properties.putAll(dialect.timeouts(new Timeouts(settings.timeout()).socket()));
        properties.putAll(Objects.requireNonNullElseGet(source.getConnectionProperties(), Properties::new));
        source.setConnectionProperties(properties);
        return source.getConnection();
    }

    /** A driver's own error would repeat the URL, with any password in it, at each attempt to connect. */
    private static void requireDriver(SimpleDriverDataSource source) {
        try {
            Driver driver = source.getDriver();
            if (driver == null || !driver.acceptsURL(source.getUrl())) {
                throw cannotConnect("no driver accepts the URL");
            }
        } catch (SQLException e) {
            throw cannotConnect("the driver cannot read the URL");
        }
    }

    private SimpleDriverDataSource source() {
        try {
            if (settings.url() != null) {
                return build(DataSourceBuilder.create().url(settings.url()));
            }
            if (application.get().isWrapperFor(AbstractRoutingDataSource.class)) {
                throw cannotConnect("the application's DataSource routes between several databases");
            }
            SimpleDriverDataSource likePool = HAS_HIKARI ? Hikari.copy(application.get(), this::derive) : null;
            return likePool != null ? likePool : derive(application.get());
        } catch (SQLException
                | UnsupportedDataSourcePropertyException
                | IllegalStateException
                | IllegalArgumentException e) {
            throw cannotConnect(String.valueOf(e.getMessage()));
        }
    }

    private static InvalidSettingException cannotConnect(String cause) {
        return new InvalidSettingException(
                "ratelimit.jdbc.url",
                null,
                "The JDBC store opens connections of its own, and cannot tell how. Set this, with the username and "
                        + "password, and add the database's driver. The cause: " + cause);
    }

    private SimpleDriverDataSource derive(DataSource original) {
        return build(DataSourceBuilder.derivedFrom(original));
    }

    private SimpleDriverDataSource build(DataSourceBuilder<?> builder) {
        if (settings.username() != null) {
            builder.username(settings.username());
        }
        if (settings.password() != null) {
            builder.password(settings.password());
        }
        return builder.type(SimpleDriverDataSource.class).build();
    }

    /** Returns a connection that an earlier transaction has left, which the server may have closed since. */
    @Nullable
    Connection reuse() {
        return idle.poll();
    }

    /** Takes back a connection whose transaction has ended. */
    void release(Connection connection) {
        idle.add(connection);
        if (closed) {
            closeIdle();
        }
    }

    void closeIdle() {
        for (Connection connection = idle.poll(); connection != null; connection = idle.poll()) {
            JdbcUtils.closeConnection(connection);
        }
    }

    @Override
    public void close() {
        closed = true;
        closeIdle();
    }

    /** Boot's builder copies only the URL and the login, and a pool's other settings may be what turns TLS on. */
    private static final class Hikari {

        static @Nullable SimpleDriverDataSource copy(
                DataSource application, Function<DataSource, SimpleDriverDataSource> derive) {
            HikariDataSource pool =
                    DataSourceUnwrapper.unwrap(application, HikariConfigMXBean.class, HikariDataSource.class);
            if (pool == null) {
                return null;
            }
            SimpleDriverDataSource own = derive.apply(pool);
            own.setConnectionProperties(pool.getDataSourceProperties());
            own.setCatalog(pool.getCatalog());
            own.setSchema(pool.getSchema());
            return own;
        }
    }
}
