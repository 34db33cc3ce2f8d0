package dev.ratelimit.spring.store.jdbc;

import static dev.ratelimit.spring.store.shared.Applications.spend;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static dev.ratelimit.spring.support.Contexts.startupError;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.spring.store.shared.Applications;
import dev.ratelimit.spring.support.DatabaseServer;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.MariaDbServer;
import dev.ratelimit.spring.support.PostgresServer;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import javax.sql.DataSource;
import org.assertj.core.util.Throwables;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceInitializationAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** An application that counts in its own database, which starts empty. */
@ParameterizedClass
@ValueSource(strings = {"h2", "postgresql", "mariadb", "mysql"})
class JdbcApplicationTest {

    private static final String CREATE = "ratelimit.jdbc.initialize-schema=always";

    private final String url;
    private final JdbcTemplate database;
    private final ApplicationContextRunner application;

    /** MySQL's own driver talks to MariaDB here. */
    JdbcApplicationTest(String driver) {
        url = switch (driver) {
            case "h2" -> JdbcFixture.embeddedUrl();
            case "postgresql" -> PostgresServer.shared().newSchema();
            default -> MariaDbServer.shared().newSchema().replace("mariadb", driver);
        };
        database = new JdbcTemplate(new DriverManagerDataSource(url, DatabaseServer.USER, DatabaseServer.PASSWORD));
        database.execute("CREATE TABLE orders (id INT)");
        application = Applications.PLAIN
                .withConfiguration(AutoConfigurations.of(
                        DataSourceAutoConfiguration.class, DataSourceInitializationAutoConfiguration.class))
                .withPropertyValues(
                        "spring.datasource.url=" + url,
                        "spring.datasource.username=" + DatabaseServer.USER,
                        "spring.datasource.password=" + DatabaseServer.PASSWORD,
                        "spring.datasource.hikari.maximum-pool-size=1",
                        "ratelimit.store=jdbc",
                        "ratelimit.jdbc.timeout=30s");
    }

    private long rowsOf(String table) {
        return database.queryForObject("SELECT COUNT(*) FROM " + table, Long.class);
    }

    @Test
    void aPermitTakenInATransactionThatRollsBackStaysTaken() {
        application.withPropertyValues(CREATE).run(context -> {
            DataSource pool = context.getBean(DataSource.class);

            new TransactionTemplate(new JdbcTransactionManager(pool)).executeWithoutResult(transaction -> {
                new JdbcTemplate(pool).update("INSERT INTO orders VALUES (1)");
                assertThat(spend(context, "ann")).isEqualTo(9);
                transaction.setRollbackOnly();
            });

            assertThat(rowsOf("orders")).isZero();
            assertThat(spend(context, "ann")).isEqualTo(8);
        });
    }

    @Test
    void anApplicationWhosePoolIsExhaustedStillGetsItsDecisions() {
        application.withPropertyValues(CREATE).run(context -> {
            HikariDataSource pool = context.getBean(HikariDataSource.class);
            try (Connection only = pool.getConnection()) {
                assertThat(successes(8, 2, thread -> spend(context, "ann") >= 0))
                        .isEqualTo(10);
                assertThat(only.isClosed()).isFalse();
                assertThat(pool.getHikariPoolMXBean().getTotalConnections()).isOne();
            }
        });
    }

    @Test
    void instancesThatStartAtOnceCreateTheSchemaOnceAndShareTheLimit() {
        CyclicBarrier together = new CyclicBarrier(4);
        List<Long> left = new CopyOnWriteArrayList<>();

        successes(4, 1, thread -> {
            application
                    .withPropertyValues(CREATE)
                    .withInitializer(context -> context.addBeanFactoryPostProcessor(beans -> meet(together)))
                    .run(context -> left.add(spend(context, "ann")));
            return true;
        });

        assertThat(left).containsExactlyInAnyOrder(9L, 8L, 7L, 6L);
    }

    private static void meet(CyclicBarrier barrier) {
        try {
            barrier.await(60, TimeUnit.SECONDS);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    @Test
    void aMissingTableStopsStartupAndNamesAScriptThatBootCanRun() {
        ApplicationContextRunner managed = application.withPropertyValues("ratelimit.jdbc.initialize-schema=never");
        List<String> scripts = new ArrayList<>();

        managed.run(context -> {
            assertThat(startupError(context)).contains("rate_limits");
            Pattern.compile("dev/ratelimit/\\S+\\.sql")
                    .matcher(startupError(context))
                    .results()
                    .forEach(match -> scripts.add(match.group()));
        });

        assertThat(scripts).hasSize(1);
        managed.withPropertyValues(
                        "spring.sql.init.mode=always", "spring.sql.init.schema-locations=classpath:" + scripts.get(0))
                .run(context -> assertThat(spend(context, "ann")).isEqualTo(9));
    }

    @Test
    void byDefaultOnlyAnEmbeddedDatabaseGetsTheTable() {
        application.run(context -> {
            if (url.startsWith("jdbc:h2:")) {
                assertThat(spend(context, "ann")).isEqualTo(9);
            } else {
                assertThat(startupError(context)).contains("initialize-schema");
            }
        });
    }

    @Test
    void aWrongPasswordStopsStartupAndIsNotShown() {
        application
                .withPropertyValues(
                        CREATE,
                        "ratelimit.jdbc.url=" + url,
                        "ratelimit.jdbc.username=" + DatabaseServer.USER,
                        "ratelimit.jdbc.password=guessed")
                .run(context -> assertThat(context)
                        .getFailure()
                        .hasStackTraceContaining(InvalidSettingException.class.getName())
                        .hasStackTraceContaining("password")
                        .satisfies(failure ->
                                assertThat(Throwables.getStackTrace(failure)).doesNotContain("guessed")));
    }

    @Test
    void countsOutliveTheApplicationInATableOfItsChoice() {
        ApplicationContextRunner named = application.withPropertyValues(CREATE, "ratelimit.jdbc.table=quotas");

        named.run(context -> assertThat(spend(context, "ann")).isEqualTo(9));
        named.run(context -> assertThat(spend(context, "ann")).isEqualTo(8));

        assertThat(rowsOf("quotas")).isPositive();
    }

    @Test
    void prefixesThatDifferOnlyInLetterCaseKeepApart() {
        ApplicationContextRunner created = application.withPropertyValues(CREATE);

        for (String prefix : List.of("shop", "Shop")) {
            created.withPropertyValues("ratelimit.jdbc.prefix=" + prefix)
                    .run(context -> assertThat(spend(context, "ann")).isEqualTo(9));
        }
    }

    @Test
    void aUrlThatNoDriverAcceptsStopsStartupAndIsNotShown() {
        application
                .withPropertyValues("ratelimit.jdbc.url=" + url.replace("jdbc:", "jdbc:wrapped:"))
                .run(context -> assertThat(startupError(context))
                        .contains("no driver accepts")
                        .doesNotContain("wrapped"));
    }

    @Test
    void aPoolBehindAWrapperIsFound() {
        application
                .withPropertyValues(CREATE)
                .withBean(BeanPostProcessor.class, () -> new BeanPostProcessor() {
                    @Override
                    public Object postProcessAfterInitialization(Object bean, String name) {
                        return bean instanceof DataSource pool
                                ? Proxy.newProxyInstance(
                                        getClass().getClassLoader(),
                                        new Class<?>[] {DataSource.class},
                                        (proxy, method, arguments) -> method.invoke(pool, arguments))
                                : bean;
                    }
                })
                .run(context -> assertThat(spend(context, "ann")).isEqualTo(9));
    }
}
