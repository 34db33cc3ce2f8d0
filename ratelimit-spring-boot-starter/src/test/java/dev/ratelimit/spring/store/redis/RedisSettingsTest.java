package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.Wiring.APPLICATION;
import static dev.ratelimit.spring.store.shared.Applications.spend;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.RedisServer;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class RedisSettingsTest {

    private static final RedisInstances instances = new RedisInstances();

    private static RedisServer redis;
    private static ApplicationContextRunner application;

    @BeforeAll
    static void start() {
        redis = instances.own(RedisServer.start());
        application = APPLICATION.withPropertyValues(redis.property());
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    private static Set<Thread> storeThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().matches("ratelimit-(store|redis|lettuce).*"))
                .collect(Collectors.toSet());
    }

    @Test
    void nothingConnectsOrShowsUnlessAPolicyUsesRedis() {
        Set<Thread> before = storeThreads();
        redis.cli("config", "resetstat");

        application.withPropertyValues("ratelimit.store=memory").run(context -> {
            assertThat(spend(context, "key")).isEqualTo(9);
            assertThat(before).containsAll(storeThreads());
            assertThat(redis.cli("info", "stats").lines()).contains("total_connections_received:1");
            assertThat(context.getBean("rateLimitStoreHealthIndicator", HealthIndicator.class)
                            .health())
                    .isNull();
            var registry = new SimpleMeterRegistry();
            context.getBean("rateLimitMeters", MeterBinder.class).bindTo(registry);
            assertThat(registry.getMeters())
                    .noneMatch(meter -> meter.getId().getName().startsWith("ratelimit.store"));
        });
    }

    @Test
    void closingTheContextLeavesNoThreadOrConnection() {
        Set<Thread> before = storeThreads();

        application.run(context -> {
            assertThat(spend(context, "closing")).isEqualTo(9);
            assertThat(storeThreads()).hasSizeGreaterThan(before.size());
        });

        eventually().until(() -> before.containsAll(storeThreads()));
        assertThat(redis.cli("client", "list").lines()).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"io.micrometer.core", "org.springframework.boot.health"})
    void worksWithoutAnOptionalLibrary(String absent) {
        application
                .withClassLoader(new FilteredClassLoader(absent))
                .run(context -> assertThat(spend(context, absent)).isEqualTo(9));
    }

    @Test
    void withoutLettuceStartupNamesTheDependency() {
        application
                .withClassLoader(new FilteredClassLoader("io.lettuce"))
                .run(context ->
                        assertThat(context).getFailure().hasStackTraceContaining("spring-boot-starter-data-redis"));
    }

    @ParameterizedTest
    @CsvSource({
        "ratelimit.redis.timeout=250, ratelimit.redis.timeout",
        "ratelimit.redis.timeout=0s, at least 1ms",
        "ratelimit.policies.api.lease=10;ratelimit.policies.api.count-only=401;ratelimit.policies.api.paths=/**, lease"
    })
    void aSettingThatCannotWorkStopsStartup(String settings, String named) {
        application
                .withPropertyValues(settings.split(";", -1))
                .run(context -> assertThat(context)
                        .getFailure()
                        .rootCause()
                        .isInstanceOf(InvalidSettingException.class)
                        .hasMessageContaining(named));
    }

    @ParameterizedTest
    @CsvSource({
        "spring.application.name=shop, ratelimit:shop:v1:api:",
        "ratelimit.redis.prefix=limits:, limits:v1:api:",
        "ratelimit.redis.prefix={one}, %7Bone%7D:v1:api:",
        "spring.application.name=, ratelimit:dev.ratelimit.spring.store.redis:v1:api:"
    })
    void keysStartWithThePrefix(String setting, String start) {
        application
                .withUserConfiguration(InThisPackage.class)
                .withPropertyValues(setting)
                .run(context -> spend(context, "key"));

        assertThat(redis.cli("keys", start + "*")).matches(".*:sha256=2c70e12b7a0646f92279f427c7b38e73");
    }

    @AutoConfigurationPackage
    static class InThisPackage {}

    @Test
    void aFixedListOfReplicasIsSearchedForThePrimary() {
        try (RedisServer replica = RedisServer.start("replicaof 127.0.0.1 " + redis.port())) {
            APPLICATION
                    .withPropertyValues("spring.data.redis.masterreplica.nodes=127.0.0.1:%d,127.0.0.1:%d"
                            .formatted(replica.port(), redis.port()))
                    .run(context -> assertThat(spend(context, "replicated")).isEqualTo(9));
        }
        application.run(context -> assertThat(spend(context, "replicated")).isEqualTo(8));
    }

    @Test
    void theApplicationsTlsUserPasswordAndDatabaseAreUsed(@TempDir Path folder) throws Exception {
        writeCertificate(folder);
        int port = RedisServer.freePort();
        try (RedisServer secured = RedisServer.start(
                "tls-port " + port,
                "tls-cert-file " + folder.resolve("cert.pem"),
                "tls-key-file " + folder.resolve("key.pem"),
                "tls-auth-clients no",
                "requirepass admin",
                DocumentedAcl.line())) {
            ApplicationContextRunner withTls = APPLICATION.withPropertyValues(
                    "spring.data.redis.host=127.0.0.1",
                    "spring.data.redis.port=" + port,
                    "spring.data.redis.database=3",
                    "spring.data.redis.username=limiter",
                    "spring.data.redis.ssl.bundle=redis",
                    "spring.ssl.bundle.pem.redis.truststore.certificate=file:" + folder.resolve("cert.pem"));

            withTls.withPropertyValues("spring.data.redis.password=" + DocumentedAcl.PASSWORD)
                    .run(context -> assertThat(spend(context, "key")).isEqualTo(9));
            assertThat(secured.cli("-a", "admin", "-n", "3", "keys", "*")).contains(":v1:api:sha256=");

            withTls.withPropertyValues("spring.data.redis.password=hunter2")
                    .run(context -> assertThat(context)
                            .getFailure()
                            .rootCause()
                            .hasMessageContainingAll("spring.data.redis", "WRONGPASS")
                            .hasMessageNotContaining("hunter2"));
        }
    }

    private static void writeCertificate(Path folder) throws Exception {
        String keytool =
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
        String arguments = "-genkeypair -keyalg EC -alias redis -dname CN=redis -ext san=ip:127.0.0.1"
                + " -keystore store.p12 -storepass secret";
        List<String> command = new ArrayList<>(List.of(keytool));
        command.addAll(List.of(arguments.split(" ", -1)));
        assertThat(new ProcessBuilder(command)
                        .directory(folder.toFile())
                        .start()
                        .waitFor())
                .isZero();
        char[] password = "secret".toCharArray();
        KeyStore store = KeyStore.getInstance(folder.resolve("store.p12").toFile(), password);
        writePem(
                folder.resolve("cert.pem"),
                "CERTIFICATE",
                store.getCertificate("redis").getEncoded());
        writePem(
                folder.resolve("key.pem"),
                "PRIVATE KEY",
                store.getKey("redis", password).getEncoded());
    }

    private static void writePem(Path file, String type, byte[] content) throws Exception {
        String text = Base64.getMimeEncoder().encodeToString(content);
        Files.write(file, List.of("-----BEGIN " + type + "-----", text, "-----END " + type + "-----"), US_ASCII);
    }
}
