package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.AsyncRequest;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.ReactorThreads;
import dev.ratelimit.spring.http.ClientAddresses.Client;
import dev.ratelimit.spring.http.Hop;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.http.ResponseHeaders;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** A WebFlux request as policies see it. What takes time to find out is fetched before a claim reads it. */
final class Exchange extends LimitedRequest implements AsyncRequest {

    private static final String ATTRIBUTE = Exchange.class.getName();
    private static final CompletableFuture<?> DONE = CompletableFuture.completedFuture(true);

    /** The status of a request that was cancelled before it had one. No policy counts it. */
    private static final int NO_STATUS = 0;

    /** The request to pass on to the application. */
    final ServerHttpRequest arrived;

    private final Exchanges shared;
    private final ServerHttpResponse response;
    private final Hop hop;

    /** Completes when the response has ended or the client has hung up. No stage is decided after that. */
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

    /** Completes when the status is known, or when a request without a client has stopped short of one. */
    private final CompletableFuture<Boolean> over = new CompletableFuture<>();

    private final Map<KeyPart, String> fetchedParts = new ConcurrentHashMap<>();
    private final Map<String, String> tiersByPolicy = new ConcurrentHashMap<>();
    private volatile @Nullable Refused refused;

    private volatile @Nullable ServerWebExchange web;
    private volatile ContextView context = Context.empty();
    private volatile @Nullable Caller signedIn;
    private volatile boolean formRead;
    private CompletableFuture<?> decision = DONE;

    Exchange(Exchanges shared, ServerHttpRequest arrived, ServerHttpResponse response) {
        super(shared.policies);
        this.shared = shared;
        boolean watchesBody = shared.dependsOnOutcomes && new ReactiveHead(arrived).hasBody();
        this.arrived = KeptForm.of(watchesBody ? new WatchedBody(arrived, this::startsReading) : arrived);
        this.response = response;
        this.hop = Hops.of(arrived, shared.addresses.header());
        if (shared.dependsOnOutcomes) {
            admission().expectOutcome();
            response.beforeCommit(() -> Mono.fromRunnable(() -> settle(status())));
        }
        if (arrived.getHeaders().getFirst(HttpHeaders.ORIGIN) != null) {
            // WebFlux allows an origin only after the filters have run.
            response.beforeCommit(() -> Mono.fromRunnable(responseHeaders()::exposeQuotas));
        }
    }

    /** Returns null for a request that has passed none of the filters. */
    static @Nullable Exchange of(ServerWebExchange web) {
        return web.getAttribute(ATTRIBUTE);
    }

    /** Returns a request's exchange, seeing the request and its caller as they are by now. */
    static Exchange enter(ServerWebExchange web, ContextView context) {
        Exchange known = of(web);
        if (!((known != null ? known : context.getOrDefault(CurrentCaller.ATTRIBUTE, (Object) null))
                instanceof Exchange exchange)) {
            throw new IllegalStateException("Requests cannot be limited, as the HttpHandler lacks the application's "
                    + "HttpHandlerDecoratorFactory beans. Build it with WebHttpHandlerBuilder.applicationContext.");
        }
        web.getAttributes().put(ATTRIBUTE, exchange);

        exchange.web = web;
        exchange.context = context;
        exchange.signedIn = null;
        exchange.fetchedParts.clear();
        exchange.tiersByPolicy.clear();
        exchange.refused = null;
        return exchange;
    }

    private ServerWebExchange web() {
        return Objects.requireNonNull(web);
    }

    /** Takes the user from Spring Security's context or a principal, until the next filter. */
    void signIn(@Nullable Object identity) {
        signedIn = shared.thread.identifiedBy(identity);
    }

    /** Fetches what a policy's claim is going to read. */
    Mono<Void> fetch(Policy policy, Key key) {
        return Mono.defer(() -> Resumption.after(policy.missedChanges().read()))
                .then(Mono.defer(() -> policy.mode() == Mode.OFF ? Mono.empty() : fetchParts(policy, key)));
    }

    private Mono<Void> fetchParts(Policy policy, Key key) {
        Mono<Void> all = Mono.empty();
        if (signedIn == null && (key.has(Kind.USER) || policy.needsRoles())) {
            all = shared.identity(web()).doOnSuccess(this::signIn).then();
        }
        for (KeyPart part : key.parts()) {
            if (part.kind() == Kind.BEAN) {
                all = all.then(fetchOnce(fetchedParts, part, () -> shared.resolveKey(part.name(), web())));
            } else if (part.kind() == Kind.PARAM) {
                all = all.then(fetchParameter(part, policy.mode()));
            }
        }
        if (shared.hasTierResolver() && policy.spec().hasTiers()) {
            all = all.then(fetchOnce(tiersByPolicy, policy.name(), () -> shared.resolveTier(policy.name(), web())));
        }
        return all;
    }

    /** It is read anew for each policy, as one that enforces may object to what one in shadow mode has let pass. */
    private Mono<Void> fetchParameter(KeyPart part, Mode mode) {
        return Mono.defer(() -> mode == Mode.SHADOW
                        ? KeptForm.peek(arrived, web(), part.name())
                        : KeptForm.parameter(arrived, web(), part.name()))
                .doOnNext(value -> fetchedParts.put(part, value))
                .then();
    }

    /** A resolver may use a limited bean, which must not find this request and ask that resolver in turn. */
    private static <K> Mono<Void> fetchOnce(Map<K, String> known, K name, Supplier<Mono<String>> source) {
        return known.containsKey(name)
                ? Mono.empty()
                : Mono.defer(source)
                        .doOnNext(value -> known.put(name, value))
                        .contextWrite(inner -> inner.delete(CurrentCaller.ATTRIBUTE))
                        .then();
    }

    @Override
    public CompletableFuture<?> prepare(Policy policy, Key key) {
        return fetch(policy, key).contextWrite(context).toFuture();
    }

    /** Decides a stage, and emits the claim that refuses, if any does. */
    Mono<Claim> admit(List<Claim> claims) {
        return Mono.fromFuture(decide(() -> admission().admitRequest(claims, ReactorThreads.executor(), ended)), true);
    }

    @Override
    public CompletableFuture<@Nullable Claim> prepay(Object call, List<Claim> claims) {
        return decide(() -> admission().prepayRequest(call, claims, ReactorThreads.executor(), ended));
    }

    /** Once the request has ended, the result never comes, so that nothing goes on with it. */
    private CompletableFuture<@Nullable Claim> decide(Supplier<CompletableFuture<@Nullable Claim>> start) {
        CompletableFuture<@Nullable Claim> result = new CompletableFuture<>();
        CompletableFuture<Boolean> decided = new CompletableFuture<>();
        boolean hasEnded;
        synchronized (this) {
            hasEnded = ended.isDone();
            decision = hasEnded ? decision : decided;
        }
        if (hasEnded) {
            over.complete(true);
            return result;
        }
        var unused = start.get().whenComplete((refusing, failure) -> {
            decided.complete(true);
            if (failure != null) {
                result.completeExceptionally(failure);
            } else if (ended.isDone()) {
                over.complete(true);
            } else {
                result.complete(refusing);
            }
        });
        return result;
    }

    /** The server drops an unread body with its connection, and a login would reject the empty one in its place. */
    private boolean startsReading() {
        if (ended.isDone() && admission().hasHolds()) {
            over.complete(true);
            return false;
        }
        if (arrived instanceof KeptForm) {
            formRead = true;
        } else {
            login.noteBodyRead();
        }
        return true;
    }

    /**
     * Learns that the client has hung up, and returns what completes when the request may be cancelled. One that has
     * been admitted with holds frees its slots now, and runs on until its status is known.
     */
    CompletableFuture<?> hangUp() {
        synchronized (this) {
            if (!decision.isDone() || !admission().hasHolds()) {
                return DONE;
            }
            ended.complete(true);
        }
        admission().end();
        return over;
    }

    /** Gives back what the request holds, however it has ended. One that was still being decided pays nothing. */
    void end() {
        CompletableFuture<?> last;
        boolean wasDeciding;
        synchronized (this) {
            last = decision;
            wasDeciding = !last.isDone();
            ended.complete(true);
        }
        var unused = last.whenComplete((value, failure) -> {
            if (wasDeciding) {
                var unusedToo = admission().withdrawAsync();
            } else {
                admission().refundPrepaid();
            }
            settle(NO_STATUS);
            if (admission().hasSlots()) {
                admission().end();
            }
        });
    }

    int status() {
        HttpStatusCode status = response.getStatusCode();
        return (status != null ? status : HttpStatus.OK).value();
    }

    private void settle(int status) {
        admission().settle(() -> {
            if (formRead && status == HttpStatus.UNAUTHORIZED.value()) {
                noteFormFields();
            }
            return login.outcome(
                    new ReactiveHead(arrived), status, () -> responseHeaders().has(HttpHeaders.WWW_AUTHENTICATE));
        });
        over.complete(true);
    }

    /** A form is also read for its CSRF token or for a key, so it is evidence only if it names credentials. */
    private void noteFormFields() {
        web().getFormData().onErrorComplete().subscribe(form -> form.keySet().forEach(login::noteParameterRead));
    }

    Reservation reservation(String policy) {
        return shared.policies.reservation(policy, this);
    }

    @Override
    public void keep(Refused ahead) {
        refused = ahead;
    }

    @Override
    public @Nullable Refused takeRefused(Object call) {
        Refused kept = refused;
        if (kept == null || !kept.call().equals(call)) {
            return null;
        }
        refused = null;
        return kept;
    }

    @Override
    public @Nullable String user() {
        Caller known = signedIn;
        return known == null ? null : known.user();
    }

    @Override
    public boolean hasRole(String role) {
        Caller known = signedIn;
        return known != null && known.hasRole(role);
    }

    @Override
    public @Nullable String read(KeyPart part) {
        return switch (part.kind()) {
            case HEADER -> web().getRequest().getHeaders().getFirst(part.name());
            case PARAM, BEAN -> fetchedParts.get(part);
            default ->
                web().getAttributeOrDefault(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE, Map.<String, String>of())
                        .get(part.name());
        };
    }

    @Override
    public @Nullable String tier(String policy) {
        return tiersByPolicy.get(policy);
    }

    @Override
    public boolean rejectsCredentials(Throwable failure) {
        return shared.thread.rejectsCredentials(failure);
    }

    /** The management port is reached past the proxies that {@code trusted-hops} counts. */
    @Override
    protected Client findClient() {
        return shared.addresses.countsHops() && shared.isManagement(web())
                ? shared.addresses.peerOf(hop)
                : shared.addresses.of(hop);
    }

    @Override
    protected @Nullable Object handler() {
        return web().getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE);
    }

    /** A publisher may get its subscriber after the response has begun. */
    @Override
    public void writeQuotas() {
        if (!response.isCommitted()) {
            super.writeQuotas();
        }
    }

    @Override
    protected ResponseHeaders responseHeaders() {
        return new ReactiveHeaders(response);
    }
}
