package dev.ratelimit.spring.servlet.security;

import dev.ratelimit.spring.support.PrivateMembers;
import jakarta.servlet.FilterChain;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Method;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.AuthenticationFailureHandler;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.util.ServletRequestPathUtils;

/** One of Spring Security's login filters, or the application's subclass of one. */
final class LoginFilter {

    /** Protected, and the only word on which URL a login filter answers. */
    private static final Method REQUIRES_AUTHENTICATION = PrivateMembers.method(
            AbstractAuthenticationProcessingFilter.class,
            "requiresAuthentication",
            HttpServletRequest.class,
            HttpServletResponse.class);

    final AbstractAuthenticationProcessingFilter filter;
    private final boolean mayCarryOn;

    LoginFilter(AbstractAuthenticationProcessingFilter filter) {
        this.filter = filter;
        Method onSuccess = PrivateMembers.method(
                filter.getClass(),
                "successfulAuthentication",
                HttpServletRequest.class,
                HttpServletResponse.class,
                FilterChain.class,
                Authentication.class);
        this.mayCarryOn = !SecurityChains.isSprings(onSuccess.getDeclaringClass());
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
     * Has the filter report its failures. Events will not do, as a manager that the application built publishes none. A
     * subclass may skip the filter's manager or its failure handler, so both are watched.
     */
    void watch(Consumer<Throwable> onThread, BiConsumer<HttpServletRequest, Throwable> onRequest) {
        if (read("authenticationManager") instanceof AuthenticationManager manager) {
            filter.setAuthenticationManager(credentials -> {
                try {
                    return manager.authenticate(credentials);
                } catch (AuthenticationException failure) {
                    onThread.accept(failure);
                    throw failure;
                }
            });
        }
        if (read("failureHandler") instanceof AuthenticationFailureHandler handler) {
            filter.setAuthenticationFailureHandler((request, response, failure) -> {
                onRequest.accept(request, failure);
                handler.onAuthenticationFailure(request, response, failure);
            });
        }
    }

    private @Nullable Object read(String field) {
        return PrivateMembers.read(filter, AbstractAuthenticationProcessingFilter.class, field);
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
