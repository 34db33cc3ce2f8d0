package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.cache.autoconfigure.CacheAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.boot.webmvc.autoconfigure.WebMvcAutoConfiguration;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.web.cors.CorsConfigurationSource;

class ApplicationBeansTest {

    @EnableCaching
    static class Caching {}

    @ParameterizedTest
    @ValueSource(strings = {"simple", "caffeine", "redis"})
    void theApplicationsCacheRedisAndCorsBeansAreThoseThatItHadBefore(String cacheType) {
        var before = new WebApplicationContextRunner()
                .withUserConfiguration(Caching.class)
                .withConfiguration(AutoConfigurations.of(
                        CacheAutoConfiguration.class, DataRedisAutoConfiguration.class, WebMvcAutoConfiguration.class))
                .withPropertyValues(
                        "spring.cache.type=" + cacheType,
                        "ratelimit.policies.a.paths=/a",
                        "ratelimit.policies.a.limit=1/min");

        List<String> after = beans(before.withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class)));

        assertThat(after).isEqualTo(beans(before)).anyMatch(bean -> bean.startsWith("cacheManager"));
    }

    private static List<String> beans(WebApplicationContextRunner runner) {
        List<String> beans = new ArrayList<>();
        runner.run(context -> {
            for (Class<?> type : List.of(
                    CacheManager.class,
                    RedisConnectionFactory.class,
                    RedisOperations.class,
                    CorsConfigurationSource.class)) {
                context.getBeansOfType(type).forEach((name, bean) -> beans.add(name + " " + bean.getClass()));
            }
            assertThat(context.getBean(CacheManager.class).getCacheNames()).isEmpty();
        });
        return beans;
    }
}
