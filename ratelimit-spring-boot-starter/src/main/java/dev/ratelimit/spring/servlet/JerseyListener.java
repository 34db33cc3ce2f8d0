package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.http.Refusal;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.glassfish.jersey.server.ContainerRequest;
import org.glassfish.jersey.server.model.ResourceMethod;
import org.glassfish.jersey.server.monitoring.ApplicationEvent;
import org.glassfish.jersey.server.monitoring.ApplicationEventListener;
import org.glassfish.jersey.server.monitoring.RequestEvent;
import org.glassfish.jersey.server.monitoring.RequestEventListener;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** Follows a request through Jersey, on whichever threads: it binds the caller of a resource, and answers a refusal. */
final class JerseyListener implements ApplicationEventListener {

    private static final Log log = LogFactory.getLog(JerseyListener.class);

    private final SingletonSupplier<Exchanges> exchanges;
    private final SingletonSupplier<Refusals> refusals;

    JerseyListener(SingletonSupplier<Exchanges> exchanges, SingletonSupplier<Refusals> refusals) {
        this.exchanges = exchanges;
        this.refusals = refusals;
    }

    @Override
    public void onEvent(ApplicationEvent event) {}

    @Override
    public @Nullable RequestEventListener onRequest(RequestEvent start) {
        return RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                        && attributes.getResponse() != null
                ? new OneRequest(attributes.getRequest(), attributes.getResponse())
                : null;
    }

    private final class OneRequest implements RequestEventListener {

        private final HttpServletRequest request;
        private final HttpServletResponse response;
        private @Nullable Caller outer;
        private @Nullable Caller signedIn;

        OneRequest(HttpServletRequest request, HttpServletResponse response) {
            this.request = request;
            this.response = response;
        }

        @Override
        public void onEvent(RequestEvent event) {
            switch (event.getType()) {
                case REQUEST_FILTERED -> keepUserIfLeavingThread(event.getContainerRequest());
                case RESOURCE_METHOD_START ->
                    outer = CurrentCaller.bind(new JerseyCaller(event.getContainerRequest(), this::exchange, signedIn));
                case RESOURCE_METHOD_FINISHED -> CurrentCaller.bind(outer);
                case ON_EXCEPTION -> note(event.getException());
                case RESP_FILTERS_FINISHED -> answerIfRefused(event);
                default -> {}
            }
        }

        /** Spring Security knows its user only on the server's thread. */
        private void keepUserIfLeavingThread(ContainerRequest filtered) {
            ResourceMethod method = filtered.getUriInfo().getMatchedResourceMethod();
            if (method != null && method.isManagedAsyncDeclared()) {
                signedIn = exchanges
                        .obtain()
                        .thread
                        .identifiedBy(filtered.getSecurityContext().getUserPrincipal());
            }
        }

        private Exchange exchange() {
            Exchange existing = Exchanges.existing(request);
            return existing != null ? existing : exchanges.obtain().of(request, response);
        }

        private void note(Throwable failure) {
            Exchange exchange = Exchanges.existing(request);
            if (exchange != null) {
                exchange.note(failure);
            }
        }

        /** The answer waits for the application's response filters, which may add headers such as those of CORS. */
        private void answerIfRefused(RequestEvent event) {
            RateLimitExceededException refusal =
                    event.getExceptionMapper() instanceof JerseyRefusalMapper ? Refusal.in(event.getException()) : null;
            if (refusal == null || response.isCommitted()) {
                return;
            }
            event.getContainerResponse()
                    .getStringHeaders()
                    .forEach((name, values) -> values.forEach(value -> response.addHeader(name, value)));
            Refusals writer = refusals.obtain();
            try {
                writer.writeBody(request, response, refusal, writer.writeHead(request, response, refusal));
                if (!response.isCommitted()) {
                    // Jersey would replace an answer that is still in the buffer with the server's error page.
                    response.flushBuffer();
                }
            } catch (IOException e) {
                log.debug("The client left before its refusal was written", e);
            }
        }
    }
}
