package dev.ratelimit.spring.servlet.security;

import java.util.function.Consumer;
import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent;

/** Passes Spring Security's word on rejected credentials to the request that brought them. */
public final class AuthenticationEvents implements ApplicationListener<AbstractAuthenticationFailureEvent> {

    private final Consumer<Throwable> failures;

    /** Creates a listener that passes each failure on, on the thread that published it. */
    public AuthenticationEvents(Consumer<Throwable> failures) {
        this.failures = failures;
    }

    @Override
    public void onApplicationEvent(AbstractAuthenticationFailureEvent event) {
        failures.accept(event.getException());
    }

    @Override
    public boolean supportsAsyncExecution() {
        return false;
    }
}
