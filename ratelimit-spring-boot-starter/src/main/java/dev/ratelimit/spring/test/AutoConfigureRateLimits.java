package dev.ratelimit.spring.test;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;

/**
 * Brings rate limits into a {@code @WebMvcTest}, {@code @WebFluxTest} or {@code @SpringBootTest},
 * and starts each test with full budgets, no bans,
 * grants, slots or counts, and the configured limits. Every policy counts in memory, whatever its {@code store}.
 *
 * <p>Unless the context has a {@link TimeSource} bean, it gets a {@link ManualTimeSource} that stands at the start of
 * 2025, UTC. Inject it and advance it instead of sleeping. It is set back before each test.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Documented
@Inherited
@ImportAutoConfiguration
public @interface AutoConfigureRateLimits {}
