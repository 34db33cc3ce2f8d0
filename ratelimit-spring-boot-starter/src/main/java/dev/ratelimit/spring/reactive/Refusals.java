package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.http.RefusalObservations;
import dev.ratelimit.spring.http.RefusalPage;
import dev.ratelimit.spring.reactive.security.WebSecurityChains;
import dev.ratelimit.spring.support.LogOnce;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.observation.ServerRequestObservationContext;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Writes the response to a refused request, whether a filter, an annotation or the application refused it. */
final class Refusals {

    private final Policies policies;
    private final ApplicationContext context;
    private final @Nullable WebSecurityChains security;
    private final LogOnce customFailed = new LogOnce();
    private final SingletonSupplier<Parts> parts = SingletonSupplier.of(this::findParts);

    /** What is found among the application's beans, which may in turn need the limiter's. */
    private record Parts(
            ApplicationCors cors,
            ErrorPages pages,
            NamedExceptionHandlers named,
            @Nullable ReactiveRejectionHandler custom) {}

    Refusals(Policies policies, ApplicationContext context, @Nullable WebSecurityChains security) {
        this.policies = policies;
        this.context = context;
        this.security = security;
    }

    /** Fetches its parts, so that no event loop has to. */
    void fetchParts() {
        parts.obtain();
    }

    private Parts findParts() {
        return new Parts(
                new ApplicationCors(context, security),
                new ErrorPages(context),
                new NamedExceptionHandlers(context),
                context.getBeanProvider(ReactiveRejectionHandler.class).getIfAvailable());
    }

    /** Returns the refusal in a failure, if it can still be answered. Any other failure is noted for its request. */
    static @Nullable RateLimitExceededException toAnswer(ServerWebExchange web, Throwable failure) {
        RateLimitExceededException refusal = Refusal.in(failure);
        Exchange exchange = Exchange.of(web);
        if (refusal == null && exchange != null) {
            exchange.note(failure);
        }
        return web.getResponse().isCommitted() ? null : refusal;
    }

    /** Sets the {@code uri} in the observation of a request that will reach no handler. */
    static void notePattern(ServerWebExchange web, String pattern) {
        ServerRequestObservationContext.findCurrent(web.getAttributes())
                .filter(observation -> observation.getPathPattern() == null)
                .ifPresent(observation -> observation.setPathPattern(pattern));
    }

    Mono<Void> answerInFilter(ServerWebExchange web, RateLimitExceededException refusal) {
        return parts.obtain()
                .cors
                .apply(web)
                .then(writeHead(web, refusal))
                .flatMap(answer -> writeBody(web, refusal, answer));
    }

    /** An {@code @ExceptionHandler} that names the refusal writes the body, if the application has one. */
    Mono<Void> answerInHandler(ServerWebExchange web, RateLimitExceededException refusal) {
        return writeHead(web, refusal).flatMap(answer -> {
            Mono<Void> named = parts.obtain().named.answer(web, refusal);
            return named != null ? named : writeBody(web, refusal, answer);
        });
    }

    private Mono<Refusal> writeHead(ServerWebExchange web, RateLimitExceededException refusal) {
        Exchange exchange = Exchange.of(web);
        Mono<Refusal> described = exchange == null
                ? Mono.just(Refusal.withoutRequest(refusal, policies))
                : Mono.defer(() -> Resumption.after(exchange.admission().askRetryAfterAsync()))
                        .map(wait -> new Refusal(refusal, exchange.admission().claims(), wait, policies));
        return described.doOnNext(answer -> {
            notePattern(web, RefusalObservations.NO_PATTERN);
            ServerRequestObservationContext.findCurrent(web.getAttributes())
                    .ifPresent(observation -> RefusalObservations.notePolicy(observation, refusal.policy()));
            ServerHttpResponse response = web.getResponse();
            response.setStatusCode(answer.status());
            response.getHeaders().clearContentHeaders();
            new ReactiveHeaders(response).describe(answer);
        });
    }

    private Mono<Void> writeBody(ServerWebExchange web, RateLimitExceededException refusal, Refusal answer) {
        ReactiveRejectionHandler custom = parts.obtain().custom;
        if (custom == null) {
            return writeDefault(web, answer);
        }
        return Mono.defer(() -> custom.handle(web, refusal)).onErrorResume(e -> {
            customFailed.log("The ReactiveRejectionHandler failed, so the default body is sent", e);
            return writeDefault(web, answer);
        });
    }

    private Mono<Void> writeDefault(ServerWebExchange web, Refusal answer) {
        ServerHttpResponse response = web.getResponse();
        if (response.isCommitted()) {
            return Mono.empty();
        }
        response.setStatusCode(answer.status());
        if (!RefusalPage.isPreferredBy(
                Objects.toString(web.getRequest().getHeaders().getFirst(HttpHeaders.ACCEPT), ""))) {
            return write(response, MediaType.APPLICATION_PROBLEM_JSON_VALUE, answer.problem());
        }
        return parts.obtain()
                .pages
                .write(web, answer)
                .then(Mono.defer(() -> response.isCommitted()
                        ? Mono.empty()
                        : write(response, RefusalPage.CONTENT_TYPE, RefusalPage.html(answer))));
    }

    private static Mono<Void> write(ServerHttpResponse response, String type, String ascii) {
        response.getHeaders().set(HttpHeaders.CONTENT_TYPE, type);
        response.getHeaders().setContentLength(ascii.length());
        return response.writeWith(Mono.just(response.bufferFactory().wrap(ascii.getBytes(StandardCharsets.US_ASCII))));
    }
}
