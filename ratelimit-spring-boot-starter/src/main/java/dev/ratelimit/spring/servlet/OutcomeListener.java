package dev.ratelimit.spring.servlet;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.http.HttpHeaders;

/** Follows a request until its status is known, synchronously or not, and settles its holds by that. */
final class OutcomeListener {

    /** Spring's own holder is set only further down the chain in an application with {@code @EnableWebMvc}. */
    private static final ThreadLocal<Exchange> FOLLOWED = new ThreadLocal<>();

    private final Exchange exchange;
    private final HttpServletResponse response;

    OutcomeListener(Exchange exchange, HttpServletResponse response) {
        this.exchange = exchange;
        this.response = response;
    }

    /** Passes a failure to the request whose outcome this thread is producing, if there is one. */
    static void noteOnThisThread(Throwable failure) {
        Exchange exchange = FOLLOWED.get();
        if (exchange != null) {
            exchange.note(failure);
        }
    }

    void follow(HttpServletRequest request, FilterChain chain) throws IOException, ServletException {
        exchange.watched.setRequest(request);
        WriteWatcher watched = new WriteWatcher(response, () -> settle(response.getStatus()), () -> {});
        exchange.watched.response = watched;
        boolean returned = false;
        exchange.isFollowed = true;
        exchange.admission().expectOutcome();
        FOLLOWED.set(exchange);
        try {
            chain.doFilter(exchange.watched, watched);
            returned = true;
        } catch (IOException | ServletException | RuntimeException e) {
            exchange.note(e);
            throw e;
        } finally {
            FOLLOWED.remove();
            if (request.isAsyncStarted()) {
                request.getAsyncContext().addListener(new AsyncEnd(() -> end(response.getStatus())));
                watched.check();
            } else {
                // A client that hangs up once it has read the status has still been told that status.
                boolean told = returned || response.isCommitted();
                end(told ? response.getStatus() : HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
            }
        }
    }

    private void end(int status) {
        exchange.isFollowed = false;
        settle(status);
    }

    private void settle(int status) {
        exchange.admission()
                .settle(() -> exchange.login.outcome(
                        new ServletHead(exchange.watched),
                        status,
                        () -> response.containsHeader(HttpHeaders.WWW_AUTHENTICATE)));
    }
}
