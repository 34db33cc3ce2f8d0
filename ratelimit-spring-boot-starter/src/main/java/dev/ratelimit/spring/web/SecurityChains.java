package dev.ratelimit.spring.web;

import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Objects;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.UsernamePasswordAuthenticationFilter;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;

/** What Spring Security is going to do with a request that has not reached it yet. */
public final class SecurityChains {

    /** Protected, and the only word on which URL a login filter answers. */
    private static final Method REQUIRES_AUTHENTICATION = Objects.requireNonNull(ReflectionUtils.findMethod(
            AbstractAuthenticationProcessingFilter.class,
            "requiresAuthentication",
            HttpServletRequest.class,
            HttpServletResponse.class));

    private final SingletonSupplier<List<SecurityFilterChain>> chains;
    private final SingletonSupplier<List<Filter>> logins;

    /** Creates a view of the application's chains, which are fetched on first use. */
    public SecurityChains(BeanFactory beans) {
        ReflectionUtils.makeAccessible(REQUIRES_AUTHENTICATION);
        chains = SingletonSupplier.of(() ->
                beans.getBeanProvider(SecurityFilterChain.class).orderedStream().toList());
        logins = SingletonSupplier.of(() -> chains.obtain().stream()
                .flatMap(chain -> chain.getFilters().stream())
                .filter(SecurityChains::answersLogins)
                .toList());
    }

    /**
     * Applications also extend the login filter to check a token on every request and carry on. Those keep their
     * principal by overriding the step that would answer.
     */
    private static boolean answersLogins(Filter filter) {
        if (!(filter instanceof AbstractAuthenticationProcessingFilter)) {
            return false;
        }
        Method onSuccess = ReflectionUtils.findMethod(filter.getClass(), "successfulAuthentication", (Class<?>[]) null);
        return filter instanceof UsernamePasswordAuthenticationFilter
                || Objects.requireNonNull(onSuccess)
                        .getDeclaringClass()
                        .getName()
                        .startsWith("org.springframework.");
    }

    /** Returns whether Spring Security answers this request itself, as a login. */
    boolean isLogin(HttpServletRequest request, HttpServletResponse response) {
        try {
            for (Filter login : logins.obtain()) {
                if (Objects.equals(
                                ReflectionUtils.invokeMethod(REQUIRES_AUTHENTICATION, login, request, response), true)
                        && filtersFor(request).contains(login)) {
                    return true;
                }
            }
            return false;
        } catch (RuntimeException malformed) {
            // Spring Security's firewall is about to reject it.
            return false;
        }
    }

    List<Filter> filtersFor(HttpServletRequest request) {
        for (SecurityFilterChain chain : chains.obtain()) {
            if (chain.matches(request)) {
                return chain.getFilters();
            }
        }
        return List.of();
    }
}
