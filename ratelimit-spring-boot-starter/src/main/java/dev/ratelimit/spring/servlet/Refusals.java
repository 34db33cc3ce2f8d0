package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.http.RefusalPage;
import dev.ratelimit.spring.servlet.security.SecurityChains;
import dev.ratelimit.spring.support.LogOnce;
import dev.ratelimit.spring.web.RejectionHandler;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.WebApplicationContext;

/** Writes the response to a refused request, whether the filter, an annotation or the application refused it. */
final class Refusals {

    private static final String MVC = "org.springframework.web.servlet.DispatcherServlet";

    private final Policies policies;
    private final ApplicationCors cors;
    private final SingletonSupplier<Optional<RejectionHandler>> custom;
    private final @Nullable ErrorPages errorPages;
    private final LogOnce customFailed = new LogOnce();

    /** Creates the writer. The application's {@link RejectionHandler} is fetched on first use. */
    Refusals(Policies policies, BeanFactory beans, @Nullable SecurityChains security) {
        this.policies = policies;
        this.cors = new ApplicationCors(beans, security);
        this.errorPages = beans instanceof WebApplicationContext web && ClassUtils.isPresent(MVC, web.getClassLoader())
                ? new ErrorPages(web)
                : null;
        this.custom = SingletonSupplier.of(() -> Optional.ofNullable(
                beans.getBeanProvider(RejectionHandler.class).getIfAvailable()));
    }

    void answerInFilter(HttpServletRequest request, HttpServletResponse response, RateLimitExceededException refusal)
            throws IOException {
        if (response.isCommitted()) {
            throw refusal;
        }
        cors.apply(request, response);
        writeBody(request, response, refusal, writeHead(request, response, refusal));
    }

    Refusal writeHead(HttpServletRequest request, HttpServletResponse response, RateLimitExceededException refusal) {
        Exchange exchange = Exchanges.existing(request);
        Refusal answer = exchange == null
                ? Refusal.withoutRequest(refusal, policies)
                : new Refusal(
                        refusal,
                        exchange.admission().claims(),
                        exchange.admission().askRetryAfter(),
                        policies);
        ServerObservations.noteRefusal(request, refusal.policy());
        discardAnswer(response);
        response.setStatus(answer.status().value());
        new ServletHeaders(response).describe(answer);
        return answer;
    }

    /** A handler may have begun its answer before it was refused. */
    private static void discardAnswer(HttpServletResponse response) {
        response.resetBuffer();
        if (response.containsHeader(HttpHeaders.CONTENT_LENGTH)) {
            response.setContentLength(-1);
        }
    }

    void writeBody(
            HttpServletRequest request,
            HttpServletResponse response,
            RateLimitExceededException refusal,
            Refusal answer)
            throws IOException {
        RejectionHandler handler = custom.obtain().orElse(null);
        if (handler != null) {
            try {
                handler.handle(request, response, refusal);
                return;
            } catch (IOException | RuntimeException e) {
                customFailed.log("The RejectionHandler threw, so the default body is sent", e);
            }
        }
        if (response.isCommitted()) {
            return;
        }
        response.resetBuffer();
        response.setStatus(answer.status().value());
        if (!RefusalPage.isPreferredBy(Objects.toString(request.getHeader(HttpHeaders.ACCEPT), ""))) {
            write(response, MediaType.APPLICATION_PROBLEM_JSON_VALUE, answer.problem());
        } else if (errorPages == null || !errorPages.write(request, response, answer)) {
            write(response, RefusalPage.CONTENT_TYPE, RefusalPage.html(answer));
        }
    }

    private static void write(HttpServletResponse response, String type, String ascii) throws IOException {
        response.setContentType(type);
        response.setContentLength(ascii.length());
        try {
            response.getOutputStream().write(ascii.getBytes(StandardCharsets.US_ASCII));
        } catch (IllegalStateException writerInUse) {
            response.getWriter().write(ascii);
        }
    }
}
