package dev.ratelimit.spring.store.jdbc;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.store.shared.SharedStores;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Lazy;
import org.springframework.util.function.SingletonSupplier;

/** The database store, where the application has Boot's JDBC support. Nothing connects until a policy asks for it. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {
            "org.springframework.boot.jdbc.DataSourceBuilder",
            "org.springframework.jdbc.datasource.SimpleDriverDataSource"
        })
@ImportRuntimeHints(JdbcStoreConfiguration.Hints.class)
public final class JdbcStoreConfiguration {

    /** The name of the store's bean. */
    public static final String STORE = "rateLimitJdbcStore";

    /**
     * What the application's properties say.
     *
     * @param url null for the application's database
     * @param prefix the start of every row's id
     */
    public record Settings(
            @Nullable String url,
            @Nullable String username,
            @Nullable String password,
            InitializeSchema initializeSchema,
            String table,
            String prefix,
            Duration timeout) {}

    @Bean(STORE)
    @Lazy
    @DependsOnDatabaseInitialization
    SharedStore rateLimitJdbcStore(Settings settings, ObjectProvider<DataSource> dataSources, SharedStores stores) {
        Supplier<DataSource> application = () -> dataSources.getIfUnique(() -> {
            throw new InvalidSettingException(
                    "ratelimit.jdbc.url",
                    null,
                    "The JDBC store needs a database. Set this, or give the application one DataSource or a @Primary one.");
        });
        return stores.open(
                new JdbcBackend(SingletonSupplier.of(application)::obtain, settings, TimeSource.system()),
                settings.timeout);
    }

    static final class Hints implements RuntimeHintsRegistrar {

        @Override
        public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
            hints.resources().registerPattern("dev/ratelimit/spring/store/jdbc/*.sql");
        }
    }
}
