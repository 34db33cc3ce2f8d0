package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.ClientAddresses;
import dev.ratelimit.spring.http.ClientAddresses.Client;
import dev.ratelimit.spring.http.Hop;
import dev.ratelimit.spring.support.LogOnce;
import dev.ratelimit.spring.web.KeyResolver;
import dev.ratelimit.spring.web.TierResolver;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.WebApplicationContext;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.context.support.WebApplicationContextUtils;

/** Gives each request its {@link Exchange}, and holds what all of them share. */
final class Exchanges {

    private static final String ATTRIBUTE = Exchange.class.getName();

    final Policies policies;
    final ClientAddresses addresses;
    final Caller thread;

    private final BeanFactory beans;
    private final Map<String, KeyResolver> keyResolvers = new ConcurrentHashMap<>();
    private final SingletonSupplier<TierResolver> tierResolver;
    private final LogOnce keyResolverFailed = new LogOnce();
    private final LogOnce tierResolverFailed = new LogOnce();

    /**
     * Creates the source of exchanges. The application's resolvers are fetched on first use, as they may need limiters.
     *
     * @param thread the caller as the current thread alone knows it
     */
    Exchanges(Policies policies, ClientAddresses addresses, Caller thread, BeanFactory beans) {
        this.policies = policies;
        this.addresses = addresses;
        this.thread = thread;
        this.beans = beans;
        this.tierResolver = SingletonSupplier.of(
                () -> beans.getBeanProvider(TierResolver.class).getIfAvailable(() -> (request, policy) -> null));
    }

    /** Returns the request that this thread serves, or the thread's own caller if there is none. */
    Caller current() {
        if (RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                && attributes.getResponse() != null) {
            try {
                return of(attributes.getRequest(), attributes.getResponse());
            } catch (IllegalStateException recycled) {
                // The application handed the request's attributes to a thread that has outlived it.
                return thread;
            }
        }
        return thread;
    }

    /** Returns a request's exchange, seeing the request through the wrappers that it has by now. */
    Exchange of(HttpServletRequest request, HttpServletResponse response) {
        Exchange exchange = existing(request);
        if (exchange == null) {
            exchange = new Exchange(this, request, response);
            request.setAttribute(ATTRIBUTE, exchange);
        } else {
            exchange.rewrap(request, response);
        }
        return exchange;
    }

    /** The management port is reached past the proxies that {@code trusted-hops} counts, so there the peer is the client. */
    @SuppressWarnings("ReferenceEquality")
    Client clientOf(Hop hop, HttpServletRequest request) {
        if (addresses.countsHops()) {
            WebApplicationContext serving =
                    WebApplicationContextUtils.getWebApplicationContext(request.getServletContext());
            if (serving != null && serving.getParent() == beans) {
                return addresses.peerOf(hop);
            }
        }
        return addresses.of(hop);
    }

    /** Passes the failure of one of Spring Security's login filters to its request. */
    static void noteFailedLogin(HttpServletRequest request, Throwable failure) {
        Exchange exchange = existing(request);
        if (exchange != null) {
            exchange.noteFailedLogin(failure);
        }
    }

    static @Nullable Exchange existing(HttpServletRequest request) {
        return (Exchange) request.getAttribute(ATTRIBUTE);
    }

    @Nullable
    String resolveKey(String bean, HttpServletRequest request) {
        try {
            KeyResolver resolver = keyResolvers.get(bean);
            if (resolver == null) {
                resolver = beans.getBean(bean, KeyResolver.class);
                keyResolvers.put(bean, resolver);
            }
            return resolver.resolve(request);
        } catch (Exception e) {
            keyResolverFailed.log("The KeyResolver '" + bean + "' threw, so the client's address is used", e);
            return null;
        }
    }

    @Nullable
    String resolveTier(String policy, HttpServletRequest request) {
        try {
            return tierResolver.obtain().resolve(request, policy);
        } catch (Exception e) {
            tierResolverFailed.log("The TierResolver threw, so the configuration chooses the tier", e);
            return Caller.TIER_UNKNOWN;
        }
    }
}
