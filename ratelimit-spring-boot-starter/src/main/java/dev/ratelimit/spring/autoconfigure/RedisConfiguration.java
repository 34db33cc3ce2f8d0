package dev.ratelimit.spring.autoconfigure;

import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Configuration;

/** The Redis store, where the application has Lettuce. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {"io.lettuce.core.RedisClient", "org.springframework.data.redis.connection.RedisConnectionFactory"})
final class RedisConfiguration {}
