package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.http.Refusal;
import jakarta.annotation.Priority;
import jakarta.ws.rs.core.Response;
import java.util.Objects;
import org.glassfish.jersey.spi.ExtendedExceptionMapper;

/**
 * Claims a refusal for {@link JerseyListener} to answer. Jersey prefers the mapper of the nearest type, so this comes
 * after one that names the refusal. Its priority puts it ahead of those that would map everything to a 500.
 */
@Priority(1)
final class JerseyRefusalMapper implements ExtendedExceptionMapper<RuntimeException> {

    @Override
    public boolean isMappable(RuntimeException failure) {
        return Refusal.in(failure) != null;
    }

    @Override
    public Response toResponse(RuntimeException failure) {
        RateLimitExceededException refusal = Objects.requireNonNull(Refusal.in(failure));
        return Response.status(Refusal.statusOf(refusal).value()).build();
    }
}
