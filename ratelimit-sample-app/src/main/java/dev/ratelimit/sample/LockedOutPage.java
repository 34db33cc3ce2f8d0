package dev.ratelimit.sample;

import jakarta.servlet.http.HttpServletRequest;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.webmvc.autoconfigure.error.ErrorViewResolver;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Component;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.View;

/** The error page of a refused sign-in. With a template engine, this would be {@code templates/error/429.html}. */
@Component
class LockedOutPage implements ErrorViewResolver {

    private static final String HTML = """
            <!doctype html>
            <html lang="en">
            <meta name="viewport" content="width=device-width, initial-scale=1">
            <title>Too many wrong passwords</title>
            <link rel="stylesheet" href="style.css">
            <main class="card">
              <h1>Too many wrong passwords</h1>
              <p>Your address can neither sign in nor call the API for now. Please try again in %s.</p>
              <a href="./">Back to the front page</a>
            </main>
            """;

    @Override
    public @Nullable ModelAndView resolveErrorView(
            HttpServletRequest request, HttpStatus status, Map<String, Object> model) {
        if (status != HttpStatus.TOO_MANY_REQUESTS || !"/login".equals(model.get("path"))) {
            return null;
        }
        View page = (refusal, unusedRequest, response) -> {
            response.setContentType("text/html;charset=UTF-8");
            response.getWriter()
                    .write(HTML.formatted(Objects.requireNonNull(refusal).get("retryIn")));
        };
        return new ModelAndView(page);
    }
}
