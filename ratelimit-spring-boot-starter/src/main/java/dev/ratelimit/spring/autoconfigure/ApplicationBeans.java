package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.reactive.ReactiveConfiguration;
import dev.ratelimit.spring.reactive.ReactiveKeyResolver;
import dev.ratelimit.spring.reactive.ReactiveRejectionHandler;
import dev.ratelimit.spring.reactive.ReactiveTierResolver;
import dev.ratelimit.spring.servlet.ServletConfiguration;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.web.KeyResolver;
import dev.ratelimit.spring.web.RejectionHandler;
import dev.ratelimit.spring.web.TierResolver;
import java.util.Collections;
import java.util.Set;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.beans.factory.ListableBeanFactory;

/** Finds the application's resolvers and handlers. Each web stack has its own interfaces for those of a request. */
final class ApplicationBeans {

    private ApplicationBeans() {}

    static boolean isReactive(ListableBeanFactory beans) {
        return beans.containsBeanDefinition(ReactiveConfiguration.EXCHANGES);
    }

    /** Throws if there is one that only the other stack would ask, unless the application has both kinds. */
    static void requireFit(ListableBeanFactory beans) {
        requireFit(beans, KeyResolver.class, ReactiveKeyResolver.class);
        requireFit(beans, TierResolver.class, ReactiveTierResolver.class);
        requireFit(beans, RejectionHandler.class, ReactiveRejectionHandler.class);
    }

    private static void requireFit(ListableBeanFactory beans, Class<?> servlet, Class<?> reactive) {
        if (isReactive(beans)) {
            requireNone(beans, servlet, reactive, "WebFlux");
        } else if (beans.containsBeanDefinition(ServletConfiguration.EXCHANGES)) {
            requireNone(beans, reactive, servlet, "servlet");
        }
    }

    private static void requireNone(ListableBeanFactory beans, Class<?> ignored, Class<?> asked, String stack) {
        Set<String> names = names(beans, ignored);
        if (!names.isEmpty() && names(beans, asked).isEmpty()) {
            throw new InvalidSettingException(
                    "The bean '" + Collections.min(names) + "'",
                    null,
                    "A " + stack + " application never asks a " + ignored.getSimpleName() + ". Implement "
                            + asked.getName() + " instead.");
        }
    }

    static Set<String> keyResolvers(ListableBeanFactory beans) {
        return usable(beans, KeyResolver.class, ReactiveKeyResolver.class);
    }

    static boolean hasTierResolver(ListableBeanFactory beans) {
        return !usable(beans, TierResolver.class, ReactiveTierResolver.class).isEmpty();
    }

    /** A test may start either kind of application without its server, and its settings must still be valid. */
    private static Set<String> usable(ListableBeanFactory beans, Class<?> servlet, Class<?> reactive) {
        Set<String> ofServlet = names(beans, servlet);
        return isReactive(beans) || ofServlet.isEmpty() ? names(beans, reactive) : ofServlet;
    }

    static Set<String> names(ListableBeanFactory beans, Class<?> type) {
        return Set.of(BeanFactoryUtils.beanNamesForTypeIncludingAncestors(beans, type, true, false));
    }
}
