package dev.ratelimit.spring.servlet.security;

import dev.ratelimit.spring.http.DescribedUrls;
import dev.ratelimit.spring.http.Destination;
import dev.ratelimit.spring.support.PrivateMembers;
import jakarta.servlet.Filter;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.ui.DefaultLoginPageGeneratingFilter;
import org.springframework.security.web.csrf.CsrfFilter;
import org.springframework.security.web.util.matcher.RequestMatcher;
import org.springframework.util.ReflectionUtils;

/**
 * Lists the URLs that Spring Security's filters answer. A matcher tells its pattern only in its description, which will
 * do for a warning, but not for deciding a request.
 */
public final class SecurityUrls {

    /** A filter may keep its matcher in a resolver, which the application may have wrapped in its own. */
    private static final int RESOLVERS_DEEP = 2;

    private SecurityUrls() {}

    /** Reports each URL as its methods, none standing for all, and its pattern. */
    public static void forEach(BeanFactory beans, BiConsumer<Set<String>, String> urls) {
        beans.getBeanProvider(SecurityFilterChain.class).stream()
                .flatMap(chain -> chain.getFilters().stream())
                .filter(filter -> !(filter instanceof CsrfFilter))
                .forEach(filter -> report(filter, urls));
    }

    private static void report(Filter filter, BiConsumer<Set<String>, String> urls) {
        boolean named = false;
        for (RequestMatcher matcher : matchersIn(filter, RESOLVERS_DEEP)) {
            for (Destination url : DescribedUrls.of(matcher)) {
                urls.accept(url.methods(), url.path());
                named = true;
            }
        }
        if (filter instanceof DefaultLoginPageGeneratingFilter page) {
            urls.accept(Set.of("GET"), String.valueOf(page.getLoginPageUrl()));
        } else if (!named && filter.getClass().getSimpleName().endsWith("EndpointFilter")) {
            // An authorization server finds the requests for its metadata with lambdas.
            urls.accept(Set.of(), "/.well-known/**");
        } else if (!named && filter instanceof AbstractAuthenticationProcessingFilter) {
            urls.accept(Set.of(), "/**");
        }
    }

    private static List<RequestMatcher> matchersIn(Object owner, int depth) {
        List<RequestMatcher> matchers = new ArrayList<>();
        ReflectionUtils.doWithFields(
                owner.getClass(),
                field -> {
                    Object value = PrivateMembers.read(owner, field.getDeclaringClass(), field.getName());
                    if (value instanceof RequestMatcher matcher) {
                        matchers.add(matcher);
                    } else if (value != null && depth > 0) {
                        matchers.addAll(matchersIn(value, depth - 1));
                    }
                },
                // A static matcher is a default, which may have been replaced.
                field -> !Modifier.isStatic(field.getModifiers())
                        && (RequestMatcher.class.isAssignableFrom(field.getType())
                                || field.getType().getSimpleName().endsWith("RequestResolver")));
        return matchers;
    }
}
