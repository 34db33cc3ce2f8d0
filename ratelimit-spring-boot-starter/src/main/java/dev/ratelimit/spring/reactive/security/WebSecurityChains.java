package dev.ratelimit.spring.reactive.security;

import dev.ratelimit.spring.http.DescribedUrls;
import dev.ratelimit.spring.http.Destination;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.support.PrivateMembers;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.authentication.ReactiveAuthenticationManagerResolver;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.security.web.server.authentication.AuthenticationWebFilter;
import org.springframework.security.web.server.authentication.ServerAuthenticationFailureHandler;
import org.springframework.security.web.server.authentication.WebFilterChainServerAuthenticationSuccessHandler;
import org.springframework.security.web.server.context.ServerSecurityContextRepository;
import org.springframework.security.web.server.context.WebSessionServerSecurityContextRepository;
import org.springframework.security.web.server.util.matcher.ServerWebExchangeMatcher;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** What reactive Spring Security is going to do with a request that has not reached it yet. */
public final class WebSecurityChains {

    /** The filters, other than logins, that answer URLs themselves and keep the matchers of those. */
    private static final String ENDPOINTS = "(Logout|.*PageGenerating|DefaultResources|GenerateOneTimeToken"
            + "|ExchangeMatcherRedirect|OidcBackChannelLogout)WebFilter";

    private final SingletonSupplier<List<Chain>> chains;
    private final ServerSecurityContextRepository sessions = new WebSessionServerSecurityContextRepository();

    private record Chain(
            SecurityWebFilterChain own,
            List<WebFilter> filters,
            List<ServerWebExchangeMatcher> logins,
            List<ServerWebExchangeMatcher> endpoints) {}

    /** Creates a view of the application's chains, which are fetched on first use. */
    public WebSecurityChains(BeanFactory beans) {
        chains = SingletonSupplier.of(() -> beans.getBeanProvider(SecurityWebFilterChain.class)
                .orderedStream()
                .map(WebSecurityChains::read)
                .toList());
    }

    private static Chain read(SecurityWebFilterChain chain) {
        List<WebFilter> filters = chain.getWebFilters().toStream().toList();
        List<ServerWebExchangeMatcher> logins = new ArrayList<>();
        List<ServerWebExchangeMatcher> endpoints = new ArrayList<>();
        for (WebFilter filter : filters) {
            if (filter instanceof AuthenticationWebFilter login) {
                if (!(read(login, "authenticationSuccessHandler")
                        instanceof WebFilterChainServerAuthenticationSuccessHandler)) {
                    logins.add((ServerWebExchangeMatcher) read(login, "requiresAuthenticationMatcher"));
                }
            } else if (filter.getClass().getName().startsWith("org.springframework.")) {
                endpoints.addAll(urlsOf(filter));
            }
        }
        return new Chain(chain, filters, logins, endpoints);
    }

    private static List<ServerWebExchangeMatcher> urlsOf(WebFilter filter) {
        String name = filter.getClass().getSimpleName();
        if (name.equals("OAuth2AuthorizationRequestRedirectWebFilter")) {
            Object resolver = PrivateMembers.read(filter, filter.getClass(), "authorizationRequestResolver");
            return PrivateMembers.valuesOf(Objects.requireNonNull(resolver), ServerWebExchangeMatcher.class);
        }
        return name.matches(ENDPOINTS) ? PrivateMembers.valuesOf(filter, ServerWebExchangeMatcher.class) : List.of();
    }

    private static Object read(AuthenticationWebFilter filter, String field) {
        return Objects.requireNonNull(PrivateMembers.read(filter, AuthenticationWebFilter.class, field));
    }

    /** Reads the chains now, so that what they lack stops startup. */
    public void read() {
        chains.obtain();
    }

    /** Returns whether the application has Spring Security's classes, but none of its chains. */
    public boolean isEmpty() {
        return chains.obtain().isEmpty();
    }

    /** Has every authentication filter report to the request that it checks. Call it once, before the first request. */
    public void watchLogins(Function<ServerWebExchange, @Nullable LimitedRequest> requests) {
        chains.obtain().stream()
                .flatMap(chain -> chain.filters.stream())
                .filter(AuthenticationWebFilter.class::isInstance)
                .distinct()
                .forEach(filter -> watch((AuthenticationWebFilter) filter, requests));
    }

    @SuppressWarnings("unchecked")
    private static void watch(
            AuthenticationWebFilter filter, Function<ServerWebExchange, @Nullable LimitedRequest> requests) {
        var managers = (ReactiveAuthenticationManagerResolver<ServerWebExchange>)
                read(filter, "authenticationManagerResolver");
        ReactiveAuthenticationManagerResolver<ServerWebExchange> watched = web -> {
            LimitedRequest request = requests.apply(web);
            return request == null
                    ? managers.resolve(web)
                    : managers.resolve(web)
                            .map(manager -> credentials ->
                                    manager.authenticate(credentials).doOnError(request::note));
        };
        PrivateMembers.write(filter, AuthenticationWebFilter.class, "authenticationManagerResolver", watched);

        var handler = (ServerAuthenticationFailureHandler) read(filter, "authenticationFailureHandler");
        filter.setAuthenticationFailureHandler((exchange, failure) -> {
            LimitedRequest request = requests.apply(exchange.getExchange());
            if (request != null) {
                request.noteFailedLogin(failure);
            }
            return handler.onAuthenticationFailure(exchange, failure);
        });
    }

    /**
     * Returns whether Spring Security answers this request itself, as a login. A filter that checks every URL under
     * some path carries on to the handler, whatever else it does after a success.
     */
    public Mono<Boolean> isLogin(ServerWebExchange web) {
        return chainFor(web)
                .flatMapIterable(Chain::logins)
                .filterWhen(login -> matches(login, web))
                .filterWhen(login -> matches(login, oneSegmentLonger(web)).map(matched -> !matched))
                .hasElements();
    }

    private static ServerWebExchange oneSegmentLonger(ServerWebExchange web) {
        return web.mutate()
                .request(request -> request.path(web.getRequest().getPath().value() + "/-"))
                .build();
    }

    /** Returns whether Spring Security answers this request itself, as something other than a login. */
    public Mono<Boolean> isEndpoint(ServerWebExchange web) {
        return chainFor(web)
                .flatMapIterable(Chain::endpoints)
                .filterWhen(url -> matches(url, web))
                .hasElements();
    }

    /** Returns the security context in the request's session, if there is one. */
    public Mono<Object> sessionUser(ServerWebExchange web) {
        return sessions.load(web).cast(Object.class);
    }

    /** Returns the filters of the chain that a request is going to take. */
    public Flux<WebFilter> filtersFor(ServerWebExchange web) {
        return chainFor(web).flatMapIterable(Chain::filters);
    }

    /** Returns the URLs that Spring Security answers, as far as their matchers describe them. */
    public List<Destination> destinations() {
        return chains.obtain().stream()
                .flatMap(chain -> Stream.concat(chain.logins.stream(), chain.endpoints.stream()))
                .flatMap(matcher -> DescribedUrls.of(matcher).stream())
                .toList();
    }

    private Mono<Chain> chainFor(ServerWebExchange web) {
        return Flux.fromIterable(chains.obtain())
                .filterWhen(chain -> chain.own.matches(web))
                .next()
                .onErrorComplete();
    }

    /** A matcher fails if the request is malformed, or if it needs something that only its own chain sets up. */
    private static Mono<Boolean> matches(ServerWebExchangeMatcher matcher, ServerWebExchange web) {
        return Mono.defer(() -> matcher.matches(web))
                .map(ServerWebExchangeMatcher.MatchResult::isMatch)
                .onErrorReturn(false);
    }
}
