package dev.ratelimit.spring.servlet;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;

/** Frees a request's slots when its response ends, be that by an error, a timeout or a client that is gone. */
final class ResponseEnd {
    private ResponseEnd() {}

    /** Jetty tells no listener that a write has found the client gone, so this watches the writes themselves. */
    static HttpServletResponse watch(HttpServletResponse response, Exchange exchange) {
        return new WriteWatcher(response, () -> {}, exchange.admission()::end);
    }

    /** Call this whenever the server's thread is done with a request. */
    static void afterDispatch(HttpServletRequest request) {
        Exchange exchange = Exchanges.existing(request);
        if (exchange == null
                || !exchange.admission().hasSlots()
                || request.getDispatcherType() == DispatcherType.INCLUDE) {
            return;
        }
        if (!request.isAsyncStarted()) {
            exchange.admission().end();
        } else if (!exchange.awaitsEnd) {
            exchange.awaitsEnd = true;
            request.getAsyncContext().addListener(new AsyncEnd(exchange.admission()::end));
        }
    }
}
