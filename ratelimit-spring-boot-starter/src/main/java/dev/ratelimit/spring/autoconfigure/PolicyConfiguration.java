package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.aop.AnnotationSettings;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.http.WebSettings;
import dev.ratelimit.spring.openapi.OpenApiConfiguration;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.web.RejectionHandler;
import java.time.DateTimeException;
import java.time.ZoneId;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;

/** Reads the properties into policies, and into the settings of the other packages. */
@Configuration(proxyBeanMethods = false)
@EnableConfigurationProperties(RateLimitProperties.class)
final class PolicyConfiguration {

    private static final int WAITING_VIRTUAL_THREADS = 1000;
    private static final int WAITING_WITHOUT_THREADS = 10_000;

    /** Runs ahead of binding, whose own errors for a misplaced property name no fix. */
    @Bean
    static BeanFactoryPostProcessor rateLimitPropertyCheck(ConfigurableEnvironment environment) {
        return beans -> checkNames(environment);
    }

    static void checkNames(ConfigurableEnvironment environment) {
        PolicyVariables variables = new PolicyVariables(environment);
        UnknownProperties.check(environment, variables);
        variables.publish();
    }

    /** An instance without the endpoint still has to follow the changes made on the others. */
    @Bean
    LiveChanges rateLimitLiveChanges(Policies policies) {
        return new LiveChanges(policies);
    }

    @Bean
    @ConditionalOnWebApplication
    WebSettings rateLimitWebSettings(RateLimitProperties properties, Environment environment) {
        ServerSettings server = new ServerSettings(environment);
        return new WebSettings(server.clientAddresses(properties), server.mappings(), server.securityOrder());
    }

    @Bean
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    OpenApiConfiguration.Settings rateLimitOpenApiSettings(RateLimitProperties properties, ApplicationContext context) {
        return new OpenApiConfiguration.Settings(
                properties.openapi().enabled(),
                ApplicationBeans.names(context, RejectionHandler.class).isEmpty());
    }

    @Bean
    Defaults rateLimitDefaults(RateLimitProperties properties, ApplicationContext context) {
        ApplicationBeans.requireFit(context);
        return new Defaults(
                reading(
                        "ratelimit.store",
                        properties.store(),
                        () -> StoreConfiguration.store(properties.store(), context)),
                properties.onStoreFailure(),
                zone(properties.zone()),
                ApplicationBeans.keyResolvers(context));
    }

    @Bean
    AnnotationSettings rateLimitAnnotationSettings(ConfigurableListableBeanFactory beans) {
        return new AnnotationSettings(beans);
    }

    @Bean
    LazyLimitResolver rateLimitLazyLimitResolver(ObjectProvider<LimitResolver> resolver) {
        return new LazyLimitResolver(resolver);
    }

    @Bean
    @Lazy(false)
    Policies rateLimitPolicies(
            RateLimitProperties properties,
            Defaults defaults,
            HeapBound bound,
            LazyLimitResolver limitResolver,
            ApplicationContext context) {
        boolean hasLimitResolver =
                !ApplicationBeans.names(context, LimitResolver.class).isEmpty();
        Policies policies = new Policies(
                maxWaiting(properties, context),
                bound,
                event -> context.publishEvent(new KeyLimitedPayload(context, event)),
                context::publishEvent,
                hasLimitResolver ? limitResolver::resolve : null);
        boolean hasResolver = choosesTiers(context);
        for (var entry : PolicyReader.distinct(properties.policies())) {
            PolicySpec spec = new PolicyReader(entry.getKey(), entry.getValue(), defaults)
                    .read(properties.store(), type -> StoreConfiguration.store(type, context), hasResolver);
            reading("ratelimit.policies." + entry.getKey(), null, () -> policies.add(spec));
        }
        return policies;
    }

    /** Returns whether the application has a resolver that can put a caller in a tier. */
    static boolean choosesTiers(ListableBeanFactory beans) {
        return !ApplicationBeans.names(beans, LimitResolver.class).isEmpty() || ApplicationBeans.hasTierResolver(beans);
    }

    private static ZoneId zone(String text) {
        String id = ZoneId.getAvailableZoneIds().stream()
                .filter(text.strip()::equalsIgnoreCase)
                .findAny()
                .orElse(text.strip());
        try {
            return ZoneId.of(id);
        } catch (DateTimeException e) {
            throw new InvalidSettingException("ratelimit.zone", text, "Use a zone such as Europe/Berlin or UTC.");
        }
    }

    /** In a servlet application each waiting request holds a thread, so the default leaves most of them to the rest of the application. */
    private static int maxWaiting(RateLimitProperties properties, ApplicationContext context) {
        Integer configured = properties.maxWaiting();
        if (configured != null && configured < 0) {
            throw new InvalidSettingException("ratelimit.max-waiting", configured, "Use 0 or more.");
        }
        if (configured != null) {
            return configured;
        }
        if (ApplicationBeans.isReactive(context)) {
            return WAITING_WITHOUT_THREADS;
        }
        Environment environment = context.getEnvironment();
        if (Runtime.version().feature() >= 21
                && environment.getProperty("spring.threads.virtual.enabled", Boolean.class, false)) {
            return WAITING_VIRTUAL_THREADS;
        }
        return Math.max(1, new ServerSettings(environment).threads(context.getClassLoader()) / 4);
    }
}
