package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.ManagementProbes;
import dev.ratelimit.spring.http.PathPolicies;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextConfiguration;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextType;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.boot.web.servlet.ServletContextInitializer;
import org.springframework.context.annotation.Bean;

/** The filters once more, for the server that the actuator has with {@code management.server.port}. */
@ManagementContextConfiguration(value = ManagementContextType.CHILD, proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnBean(ServletConfiguration.class)
final class ManagementPortConfiguration {

    private final ServletConfiguration main;
    private final PathPolicies paths;

    ManagementPortConfiguration(ServletConfiguration main, ObjectProvider<PathMappedEndpoints> endpoints) {
        this.main = main;

        this.paths = main.pathPolicies(ManagementProbes.of(endpoints));
    }

    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitManagementFilterBeforeSecurity(
            Exchanges exchanges, Refusals refusals) {
        return main.beforeSecurity(() -> paths, exchanges, refusals);
    }

    /** Boot gives this server none of the application's own filters, so there are none to wait for. */
    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitManagementFilter(Exchanges exchanges, Refusals refusals) {
        return main.afterSecurity(new RateLimitFilter(() -> paths, null, null, exchanges, refusals));
    }

    @Bean
    @ConditionalOnBean(name = ServletConfiguration.TOMCAT_VALVE)
    ServletContextInitializer rateLimitManagementTomcatValve(BeanFactory beans) {
        return beans.getBean(ServletConfiguration.TOMCAT_VALVE, ServletContextInitializer.class);
    }
}
