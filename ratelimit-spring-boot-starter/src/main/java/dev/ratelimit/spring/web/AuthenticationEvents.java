package dev.ratelimit.spring.web;

import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.event.AbstractAuthenticationEvent;
import org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent;
import org.springframework.security.authentication.event.AuthenticationSuccessEvent;
import org.springframework.security.authentication.event.InteractiveAuthenticationSuccessEvent;

/** Passes Spring Security's word on a login to the request that made it. */
public final class AuthenticationEvents implements ApplicationListener<AbstractAuthenticationEvent> {

    @Override
    public void onApplicationEvent(AbstractAuthenticationEvent event) {
        Exchange exchange = Settlement.pending();
        if (exchange == null) {
            return;
        }
        if (event instanceof AbstractAuthenticationFailureEvent failure) {
            exchange.note(failure.getException());
        } else if (event instanceof AuthenticationSuccessEvent
                || event instanceof InteractiveAuthenticationSuccessEvent) {
            exchange.login.accepted = true;
        }
    }

    @Override
    public boolean supportsAsyncExecution() {
        return false;
    }
}
