package dev.ratelimit.sample;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** Sells a streamed answer by the word. The {@code words} policy has charged an estimate before the handler runs. */
@RestController
class AdviceController {

    private final Catalog catalog;
    private final Adviser adviser;
    private final RateLimiters limiters;

    AdviceController(Catalog catalog, Adviser adviser, RateLimiters limiters) {
        this.catalog = catalog;
        this.adviser = adviser;
        this.limiters = limiters;
    }

    @GetMapping("/api/advice/{id}")
    StreamingResponseBody advice(@PathVariable int id, HttpServletResponse response) throws IOException {
        Reservation reservation = limiters.reservation("words");
        Book book;
        try {
            book = catalog.book(id);
        } catch (RuntimeException unknown) {
            reservation.settle(0);
            throw unknown;
        }
        // The headers leave from this thread, or Spring Security would add its own while the stream's thread sends
        // them.
        response.setContentType("text/plain;charset=UTF-8");
        response.flushBuffer();
        return out -> {
            int sent = 0;
            try {
                for (String word : adviser.wordsOn(book)) {
                    out.write((word + " ").getBytes(UTF_8));
                    // Spring 7 ignores out.flush().
                    response.flushBuffer();
                    sent++;
                    adviser.think();
                }
            } finally {
                // A client that leaves early pays only for what was sent.
                reservation.settle(sent);
            }
        };
    }
}
