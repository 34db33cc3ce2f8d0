package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.RedisInstances.factory;
import static dev.ratelimit.spring.store.redis.Wiring.APPLICATION;
import static dev.ratelimit.spring.store.shared.Applications.spend;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.admin.Polls;
import dev.ratelimit.spring.admin.Setting;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.store.shared.Housekeeping;
import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.target.HotSwappableTargetSource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The store under the permissions, passwords and memory settings of a Redis that somebody else runs. */
@ExtendWith(OutputCaptureExtension.class)
class ManagedRedisTest {

    private final RedisInstances instances = new RedisInstances();
    private final RedisServer redis = instances.own(RedisServer.start(DocumentedAcl.line()));
    private final ApplicationContextRunner limited = APPLICATION.withPropertyValues(
            "spring.data.redis.host=127.0.0.1",
            "spring.data.redis.port=" + redis.port(),
            "spring.data.redis.username=limiter",
            "spring.data.redis.password=" + DocumentedAcl.PASSWORD,
            "spring.data.redis.client-name=shop",
            "spring.data.redis.database=2");

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    private static Map<String, Object> health(ApplicationContext context) {
        return context.getBean("rateLimitStoreHealthIndicator", HealthIndicator.class)
                .health()
                .getDetails();
    }

    @Test
    void theDocumentedUserCanDoAllThatTheStoreDoes() {
        limited.withPropertyValues("ratelimit.policies.api.limit=10/day sliding-window")
                .run(context -> {
                    SharedStore store = Wiring.store(context);
                    assertThat(spend(context, "key")).isEqualTo(9);
                    store.setOverride("name", "value");
                    assertThat(store.overrides()).containsEntry("name", "value");
                    store.setOverride("name", null);
                    context.getBean(RateLimiters.class).policy("api").reset("other");
                    context.getBean(RateLimiters.class).resetAll();
                    assertThat(spend(context, "key")).isEqualTo(9);
                });

        redis.cli("--user", "limiter", "--no-auth-warning", "--pass", DocumentedAcl.PASSWORD, "dbsize");
        assertThat(DocumentedAcl.denials(redis)).containsExactly("dbsize");
    }

    @ParameterizedTest
    @ValueSource(strings = {"flushall", "flushdb", "keys *", "client kill type normal", "script flush", "del other"})
    void theDocumentedUserCanDoNoHarm(String command) {
        String login = "--user limiter --no-auth-warning --pass " + DocumentedAcl.PASSWORD + " ";

        assertThat(redis.cli((login + command).split(" ", -1))).startsWith("NOPERM");
    }

    @ParameterizedTest
    @ValueSource(strings = {"time", "hget", "hset", "hdel", "hgetall", "del", "expire", "expireat", "evalsha"})
    void aMissingPermissionStopsStartupAndIsNamed(String command) {
        redis.cli("acl", "setuser", "limiter", "-" + command);

        limited.run(context -> assertThat(context)
                .getFailure()
                .rootCause()
                .isInstanceOf(InvalidSettingException.class)
                .hasMessageMatching("(?is).*[('\"]" + command + "[)'\"].*"));
    }

    @Test
    void aPermissionThatIsTakenAwayLaterIsOneOutageThatNamesItAndCostsNoKey(CapturedOutput log) {
        limited.run(context -> {
            spend(context, "key");
            redis.cli("acl", "setuser", "limiter", "-hget");

            assertThat(spend(context, "key")).isEqualTo(-1);
            eventually().until(() -> health(context).get("cause").toString().contains("(HGET)"));
            await().during(Duration.ofSeconds(1)).until(() -> spend(context, "key") == -1);
            redis.cli("acl", "setuser", "limiter", "+hget");

            assertThat(eventually().until(() -> spend(context, "key"), left -> left >= 0))
                    .isEqualTo(8);
        });
        assertThat(log.getAll()).containsOnlyOnce("Redis is out of reach");
    }

    @Test
    void aUserWithoutInfoWorksAllTheSame() {
        redis.cli("acl", "setuser", "limiter", "-info");

        limited.run(context -> assertThat(spend(context, "key")).isEqualTo(9));
    }

    @Test
    void aNewPasswordOfTheApplicationsFactoryIsFollowed() {
        limited.run(context -> {
            spend(context, "key");

            redis.cli("acl", "setuser", "limiter", "resetpass", ">rotated");
            context.getBean(LettuceConnectionFactory.class)
                    .getStandaloneConfiguration()
                    .setPassword("rotated");
            redis.cli("client", "kill", "user", "limiter");

            assertThat(eventually().until(() -> spend(context, "other"), left -> left >= 0))
                    .isBetween(8L, 9L);
            assertThat(spend(context, "key")).isEqualTo(8);
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFactoryBehindAProxyIsFollowedToAnotherRedis(boolean proxiesTheClass) {
        RedisServer next = instances.own(RedisServer.start());
        var target = new HotSwappableTargetSource(factory(redis));
        var proxies = new ProxyFactory(RedisConnectionFactory.class, target);
        proxies.setProxyTargetClass(proxiesTheClass);

        APPLICATION
                .withBean(RedisConnectionFactory.class, () -> (RedisConnectionFactory) proxies.getProxy())
                .run(context -> {
                    assertThat(spend(context, "key")).isEqualTo(9);
                    assertThat(redis.cli("dbsize")).isEqualTo("1");

                    target.swap(factory(next));

                    eventually()
                            .until(() -> spend(context, UUID.randomUUID().toString()) == 9
                                    && !next.cli("dbsize").equals("0"));
                    assertThat(Wiring.store(context).status().failures()).isZero();
                });
    }

    @Test
    void evictionShowsInTheLogAndInHealth(CapturedOutput log) {
        limited.run(context -> {
            SharedStore store = Wiring.store(context);
            IntStream.range(0, 2000).forEach(key -> spend(context, "key" + key));
            redis.cli("config", "set", "maxmemory-policy", "volatile-lru");
            Housekeeping.checkEvictions(store);
            assertThat(health(context)).doesNotContainKeys("evictedKeys", "warning");

            long used = Long.parseLong(redis.cli("info", "memory").replaceAll("(?s).*used_memory:(\\d+).*", "$1"));
            redis.cli("config", "set", "maxmemory", String.valueOf(used - 100_000));
            spend(context, "one more");
            Housekeeping.checkEvictions(store);

            assertThat((Long) health(context).get("evictedKeys")).isPositive();
            assertThat(health(context).get("warning")).asString().contains("new allowance");
        });
        assertThat(log.getAll()).containsOnlyOnce("Redis is evicting keys");
    }

    @ParameterizedTest
    @CsvSource({
        "management.health.defaults.enabled=false, false",
        "management.health.rate-limit-store.enabled=false, false",
        "management.health.rateLimitStore.enabled=false, false",
        "management.health.ratelimitstore.enabled=false, false",
        "management.health.defaults.enabled=false;management.health.rate-limit-store.enabled=true, true"
    })
    void healthObeysItsSwitches(String settings, boolean present) {
        limited.withInitializer(context -> ConfigurationPropertySources.attach(context.getEnvironment()))
                .withPropertyValues(settings.split(";", -1))
                .run(context -> assertThat(context.containsBean("rateLimitStoreHealthIndicator"))
                        .isEqualTo(present));
    }

    @Test
    void anIdleInstanceHardlyCallsAndNeverWritesYetItsNextDecisionKnowsOfAChange() {
        limited.run(idle -> {
            LiveChanges changes = idle.getBean(LiveChanges.class);
            spend(idle, "key");
            Polls.run(changes, 20);
            Housekeeping.checkEvictions(Wiring.store(idle));
            redis.cli("config", "resetstat");

            Polls.run(changes, 600);
            Housekeeping.run(Wiring.store(idle));
            Housekeeping.checkEvictions(Wiring.store(idle));

            assertThat(redis.cli("info", "commandstats").lines().filter(line -> line.startsWith("cmdstat_")))
                    .filteredOn(line -> !line.startsWith("cmdstat_config"))
                    .singleElement()
                    .asString()
                    .matches("cmdstat_hgetall:calls=1[01],.*");
            limited.run(busy -> {
                Policy api = busy.getBean(Policies.class).get("api");
                busy.getBean(LiveChanges.class)
                        .make(Map.of(new Setting.TierLimit(api, api.tierOf("key")), "20/day"), "a test");
            });
            assertThat(spend(idle, "key")).isEqualTo(18);
        });
    }
}
