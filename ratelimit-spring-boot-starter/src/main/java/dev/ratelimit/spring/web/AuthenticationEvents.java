package dev.ratelimit.spring.web;

import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent;

/** Passes Spring Security's word on rejected credentials to the request that brought them. */
public final class AuthenticationEvents implements ApplicationListener<AbstractAuthenticationFailureEvent> {

    @Override
    public void onApplicationEvent(AbstractAuthenticationFailureEvent event) {
        Exchange exchange = Settlement.pending();
        if (exchange != null) {
            exchange.note(event.getException());
        }
    }

    @Override
    public boolean supportsAsyncExecution() {
        return false;
    }
}
