package dev.ratelimit.spring.web;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.AuthenticationFailureHandler;
import org.springframework.security.web.authentication.session.SessionAuthenticationStrategy;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.util.ServletRequestPathUtils;

/** One of Spring Security's login filters, or the application's subclass of one. */
final class LoginFilter {

    /** Protected, and the only word on which URL a login filter answers. */
    private static final Method REQUIRES_AUTHENTICATION = Objects.requireNonNull(ReflectionUtils.findMethod(
            AbstractAuthenticationProcessingFilter.class,
            "requiresAuthentication",
            HttpServletRequest.class,
            HttpServletResponse.class));

    final AbstractAuthenticationProcessingFilter filter;
    private final boolean mayCarryOn;

    LoginFilter(AbstractAuthenticationProcessingFilter filter) {
        ReflectionUtils.makeAccessible(REQUIRES_AUTHENTICATION);
        this.filter = filter;
        Method onSuccess = ReflectionUtils.findMethod(filter.getClass(), "successfulAuthentication", (Class<?>[]) null);
        this.mayCarryOn =
                !SecurityChains.isSprings(Objects.requireNonNull(onSuccess).getDeclaringClass());
    }

    /**
     * Returns whether this answers the request itself. Applications override the step after a success either to write
     * a token, at one URL, or to carry on to the handler after checking one, at every URL under some path.
     */
    boolean answers(HttpServletRequest request, HttpServletResponse response) {
        return checks(request, response) && !(mayCarryOn && checks(new OneSegmentLonger(request), response));
    }

    private boolean checks(HttpServletRequest request, HttpServletResponse response) {
        return Objects.equals(ReflectionUtils.invokeMethod(REQUIRES_AUTHENTICATION, filter, request, response), true);
    }

    /**
     * Has the filter report how each login ends. Events will not do, as a filter or a manager that the application
     * built publishes none. No subclass can skip the session strategy.
     */
    void watch() {
        if (read("sessionStrategy") instanceof SessionAuthenticationStrategy strategy) {
            filter.setSessionAuthenticationStrategy((authentication, request, response) -> {
                report(request, null);
                strategy.onAuthentication(authentication, request, response);
            });
        }
        if (read("failureHandler") instanceof AuthenticationFailureHandler handler) {
            filter.setAuthenticationFailureHandler((request, response, failure) -> {
                report(request, failure);
                handler.onAuthenticationFailure(request, response, failure);
            });
        }
    }

    private @Nullable Object read(String name) {
        Field field =
                Objects.requireNonNull(ReflectionUtils.findField(AbstractAuthenticationProcessingFilter.class, name));
        ReflectionUtils.makeAccessible(field);
        return ReflectionUtils.getField(field, filter);
    }

    private static void report(HttpServletRequest request, @Nullable Throwable failure) {
        Exchange exchange = Exchanges.existing(request);
        if (exchange != null) {
            exchange.login.reported = true;
            if (failure != null) {
                exchange.note(failure);
            }
        }
    }

    /** Neither reads nor leaves a parsed path on the real request. */
    private static final class OneSegmentLonger extends HttpServletRequestWrapper {

        OneSegmentLonger(HttpServletRequest request) {
            super(request);
        }

        @Override
        public String getRequestURI() {
            return super.getRequestURI() + "/-";
        }

        @Override
        public String getServletPath() {
            return super.getServletPath() + (getPathInfo() == null ? "/-" : "");
        }

        @Override
        public @Nullable String getPathInfo() {
            return super.getPathInfo() == null ? null : super.getPathInfo() + "/-";
        }

        @Override
        public @Nullable Object getAttribute(String name) {
            return name.equals(ServletRequestPathUtils.PATH_ATTRIBUTE) ? null : super.getAttribute(name);
        }

        @Override
        public void setAttribute(String name, @Nullable Object value) {}

        @Override
        public void removeAttribute(String name) {}
    }
}
