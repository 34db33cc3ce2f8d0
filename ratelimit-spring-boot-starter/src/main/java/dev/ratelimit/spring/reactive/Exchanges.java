package dev.ratelimit.spring.reactive;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.ClientAddresses;
import dev.ratelimit.spring.support.LogOnce;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.http.server.reactive.HttpHandler;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import org.springframework.util.ClassUtils;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * Gives each request its {@link Exchange}, and holds what all of them share. It stands outside the filters, to see the
 * request before its forwarded headers are applied, and the response's end after any error page.
 */
final class Exchanges implements HttpHandlerDecoratorFactory {

    private static final boolean SECURITY = ClassUtils.isPresent(
            "org.springframework.security.core.context.ReactiveSecurityContextHolder",
            Exchanges.class.getClassLoader());

    final Policies policies;
    final ClientAddresses addresses;
    final Caller thread;
    final boolean dependsOnOutcomes;

    private final ApplicationContext context;
    private final LogOnce keyResolverFailed = new LogOnce();
    private final LogOnce tierResolverFailed = new LogOnce();
    private volatile Map<String, ReactiveKeyResolver> keyResolvers = Map.of();
    private volatile @Nullable ReactiveTierResolver tierResolver;
    private volatile TimeSource clock = TimeSource.system();

    Exchanges(Policies policies, ClientAddresses addresses, Caller thread, ApplicationContext context) {
        this.policies = policies;
        this.addresses = addresses;
        this.thread = thread;
        this.context = context;
        this.dependsOnOutcomes = policies.dependsOnOutcomes();
    }

    /** Fetches the application's resolvers and its clock, once all beans exist. An event loop must not be the one to make them. */
    void fetchParts() {
        keyResolvers = BeanFactoryUtils.beansOfTypeIncludingAncestors(context, ReactiveKeyResolver.class);
        tierResolver = context.getBeanProvider(ReactiveTierResolver.class).getIfAvailable();
        clock = context.getBeanProvider(TimeSource.class).getIfUnique(TimeSource::system);
    }

    @Override
    public HttpHandler apply(HttpHandler application) {
        return (arrived, response) -> {
            Exchange exchange = new Exchange(this, arrived, response);
            Mono<Void> handling = application
                    .handle(exchange.arrived, response)
                    .doFinally(signal -> exchange.end())
                    .contextWrite(Context.of(CurrentCaller.ATTRIBUTE, exchange));
            return dependsOnOutcomes ? Shield.around(handling, exchange, clock) : handling;
        };
    }

    /** The management server runs the application's own filters, in a context of its own. */
    boolean isManagement(ServerWebExchange web) {
        ApplicationContext serving = web.getApplicationContext();
        return serving != null && context.equals(serving.getParent());
    }

    boolean hasTierResolver() {
        return tierResolver != null;
    }

    /** Returns Spring Security's context or the principal, if there is either. */
    Mono<Object> identity(ServerWebExchange web) {
        Mono<Object> principal = web.getPrincipal().cast(Object.class);
        return SECURITY
                ? ReactiveSecurityContextHolder.getContext().cast(Object.class).switchIfEmpty(principal)
                : principal;
    }

    Mono<String> resolveKey(String bean, ServerWebExchange web) {
        return Mono.defer(() -> Objects.requireNonNull(keyResolvers.get(bean)).resolve(web))
                .onErrorResume(e -> {
                    keyResolverFailed.log(
                            "The ReactiveKeyResolver '" + bean + "' failed, so the client's address is used", e);
                    return Mono.empty();
                });
    }

    Mono<String> resolveTier(String policy, ServerWebExchange web) {
        return Mono.defer(() -> Objects.requireNonNull(tierResolver).resolve(web, policy))
                .onErrorResume(e -> {
                    tierResolverFailed.log("The ReactiveTierResolver failed, so the configuration chooses the tier", e);
                    return Mono.just(Caller.TIER_UNKNOWN);
                });
    }
}
