package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.ManagementProbes;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextConfiguration;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextType;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;

/** Tells the filters, which the management server shares with the application's, where its health probes are. */
@ManagementContextConfiguration(value = ManagementContextType.CHILD, proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
@ConditionalOnBean(name = ReactiveConfiguration.EXCHANGES)
final class ReactiveManagementPortConfiguration {

    @Bean
    @Lazy(false)
    InitializingBean rateLimitManagementPaths(
            ReactiveConfiguration main, PathStages stages, ObjectProvider<PathMappedEndpoints> endpoints) {
        return () -> stages.useOnManagementPort(main.pathPolicies(ManagementProbes.of(endpoints)));
    }
}
