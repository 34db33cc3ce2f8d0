package dev.ratelimit.spring.servlet.security;

import dev.ratelimit.spring.http.DescribedUrls;
import dev.ratelimit.spring.http.Destination;
import jakarta.servlet.Filter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.ui.DefaultLoginPageGeneratingFilter;
import org.springframework.security.web.csrf.CsrfFilter;

/**
 * Lists the URLs that Spring Security's filters answer. A matcher tells its pattern only in its description, which will
 * do for a warning, but not for deciding a request.
 */
public final class SecurityUrls {

    private SecurityUrls() {}

    /** Returns the URLs of all the application's filter chains. */
    public static List<Destination> of(BeanFactory beans) {
        return beans.getBeanProvider(SecurityFilterChain.class).stream()
                .flatMap(chain -> chain.getFilters().stream())
                .filter(filter -> !(filter instanceof CsrfFilter))
                .flatMap(filter -> urlsOf(filter).stream())
                .toList();
    }

    private static List<Destination> urlsOf(Filter filter) {
        List<Destination> urls = new ArrayList<>();
        Matchers.withResolversOf(filter).forEach(matcher -> urls.addAll(DescribedUrls.of(matcher)));
        if (filter instanceof DefaultLoginPageGeneratingFilter page) {
            urls.add(new Destination(Set.of("GET"), String.valueOf(page.getLoginPageUrl())));
        } else if (urls.isEmpty() && filter.getClass().getSimpleName().endsWith("EndpointFilter")) {
            // An authorization server finds the requests for its metadata with lambdas.
            urls.add(Destination.of("/.well-known/**"));
        } else if (urls.isEmpty() && filter instanceof AbstractAuthenticationProcessingFilter) {
            urls.add(Destination.of("/**"));
        }
        return urls;
    }
}
