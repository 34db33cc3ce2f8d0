package dev.ratelimit.spring.graphql;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.support.Causes;
import graphql.ErrorClassification;
import graphql.GraphQLError;
import graphql.GraphqlErrorBuilder;
import graphql.schema.DataFetchingEnvironment;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.graphql.data.method.annotation.support.AnnotatedControllerConfigurer;
import org.springframework.graphql.execution.DataFetcherExceptionResolver;
import org.springframework.graphql.execution.SubscriptionExceptionResolver;
import org.springframework.http.HttpHeaders;
import org.springframework.util.function.SingletonSupplier;
import reactor.core.publisher.Mono;

/** Turns a refusal into the error of its field or subscription, unless the application handles the exception. */
final class GraphQlRefusals implements DataFetcherExceptionResolver, SubscriptionExceptionResolver {

    private final Policies policies;

    /** The application's {@code @GraphQlExceptionHandler} methods. Their bean has no order, and comes after this one. */
    private final SingletonSupplier<DataFetcherExceptionResolver> annotated;

    GraphQlRefusals(Policies policies, ObjectProvider<AnnotatedControllerConfigurer> controllers) {
        this.policies = policies;
        this.annotated = SingletonSupplier.of(() -> {
            AnnotatedControllerConfigurer configurer = controllers.getIfUnique();
            return configurer != null ? configurer.getExceptionResolver() : (failure, field) -> Mono.empty();
        });
    }

    @Override
    public Mono<List<GraphQLError>> resolveException(Throwable failure, DataFetchingEnvironment field) {
        RateLimitExceededException refusal = refusalIn(failure);
        return refusal == null
                ? Mono.empty()
                : annotated
                        .obtain()
                        .resolveException(failure, field)
                        .switchIfEmpty(Mono.fromSupplier(() -> describe(refusal, GraphqlErrorBuilder.newError(field))));
    }

    @Override
    public Mono<List<GraphQLError>> resolveException(Throwable failure) {
        return Mono.justOrEmpty(refusalIn(failure)).map(refusal -> describe(refusal, GraphqlErrorBuilder.newError()));
    }

    private static @Nullable RateLimitExceededException refusalIn(Throwable failure) {
        return (RateLimitExceededException) Causes.first(failure, RateLimitExceededException.class::isInstance);
    }

    /** Tells what an HTTP response would, so a limit that has no headers, or is a provider's, stays unnamed. */
    private List<GraphQLError> describe(RateLimitExceededException cause, GraphqlErrorBuilder<?> error) {
        Refusal refusal = Refusal.withoutRequest(cause, policies);
        Map<String, @Nullable String> headers = new HashMap<>();
        refusal.writeHeaders(headers::put);
        headers.remove(HttpHeaders.RETRY_AFTER);
        Long wait = refusal.retryAfterSeconds();
        String code = refusal.status().name();
        Map<String, Object> extensions = new LinkedHashMap<>(Map.of("code", code));
        if (!cause.outgoing()) {
            extensions.put("policy", cause.policy());
        }
        if (!headers.isEmpty()) {
            extensions.put("limit", cause.decision().limit().toString());
        }
        if (wait != null) {
            extensions.put("retryAfter", wait);
        }
        return List.of(
                error.message(refusal.status().getReasonPhrase() + (wait == null ? "." : ". Retry in " + wait + " s."))
                        .errorType(ErrorClassification.errorClassification(code))
                        .extensions(extensions)
                        .build());
    }
}
