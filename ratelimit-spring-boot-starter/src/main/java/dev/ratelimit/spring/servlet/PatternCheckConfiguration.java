package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.WebSettings;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The check that patterns cover something. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public final class PatternCheckConfiguration {

    @Bean
    PatternCheckListener rateLimitPatternCheck(ApplicationContext context, Policies policies, WebSettings settings) {
        return new PatternCheckListener(context, policies, settings.mappings().servletPath());
    }
}
