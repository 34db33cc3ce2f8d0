package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.engine.SecurityCaller;
import java.util.List;
import java.util.function.Supplier;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.DependsOn;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.ClassUtils;

/** The aspect, and the bean that reaches the policies of properties and annotations alike. */
@Configuration(proxyBeanMethods = false)
@Import(AspectConfiguration.AutoProxying.class)
public final class AspectConfiguration {

    /** Finds the caller of an annotated method. */
    public record Callers(Supplier<Caller> current) {}

    /** Says that an entry point binds its callers to the threads that work for them. */
    public record Adapter(EntryPoint entry) {}

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static RateLimitedAdvisor rateLimitedAdvisor(ObjectProvider<LimitedMethods> methods) {
        return new RateLimitedAdvisor(methods::getObject);
    }

    @Bean
    static RetriesInside rateLimitRetriesInside() {
        return new RetriesInside();
    }

    /** The caller as a thread alone knows it. */
    @Bean
    Caller rateLimitThreadCaller() {
        String security = "org.springframework.security.core.context.SecurityContextHolder";
        return ClassUtils.isPresent(security, getClass().getClassLoader()) ? new SecurityCaller() : new Caller() {};
    }

    @Bean
    CurrentCaller rateLimitCurrentCaller(Caller thread, ObjectProvider<Callers> inRequests) {
        return new CurrentCaller(
                thread,
                inRequests.getIfAvailable(() -> new Callers(() -> thread)).current());
    }

    @Bean
    LimitedMethods rateLimitedMethods(
            RateLimitedAdvisor advisor,
            Policies policies,
            Defaults defaults,
            CurrentCaller current,
            List<Adapter> adapters,
            ConfigurableListableBeanFactory beans) {
        List<EntryPoint> adapted = adapters.stream().map(Adapter::entry).toList();
        return new LimitedMethods(advisor, policies, defaults, current, adapted, beans);
    }

    @Bean
    @ConditionalOnMissingBean
    @DependsOn("rateLimitedMethods")
    RateLimiters rateLimiters(Policies policies, CurrentCaller current) {
        return policies.forCode(current::get);
    }

    /** Boot registers no proxy creator for some values of {@code spring.aop.*}, and no annotation would then work. */
    static final class AutoProxying implements ImportBeanDefinitionRegistrar {

        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }
}
