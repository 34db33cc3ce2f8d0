package dev.ratelimit.spring.plans;

import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.QuotaWarningEvent;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import jakarta.servlet.http.HttpServletResponse;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** From docs/plans.md. */
@RestController
class Api {
    final List<String> mail = new CopyOnWriteArrayList<>();
    private final RateLimiters limiters;
    private final Model model;

    Api(RateLimiters limiters, Model model) {
        this.limiters = limiters;
        this.model = model;
    }

    @GetMapping("/v1/usage")
    KeyUsage usage(Principal customer) {
        return limiters.policy("tokens").usage(customer.getName());
    }

    @PostMapping("/v1/generate")
    StreamingResponseBody generate(@RequestBody String prompt, HttpServletResponse response) {
        Reservation reservation = limiters.reservation("tokens");
        return out -> {
            AtomicLong tokens = new AtomicLong();
            try {
                model.stream(prompt, token -> {
                    tokens.incrementAndGet();
                    out.write(token.getBytes(StandardCharsets.UTF_8));
                    response.flushBuffer();
                });
            } finally {
                reservation.settle(tokens.get());
            }
        };
    }

    @PostMapping("/v1/summarize")
    @RateLimited(policy = "tokens", cost = "#text.length() / 4", actualCost = "#result.tokens()")
    Model.Summary summarize(@RequestBody String text) {
        return model.summarize(text);
    }

    @EventListener
    void warn(QuotaWarningEvent event) {
        mail.add("To " + event.key() + ": you have used 80% of this month's tokens.");
    }

    void summarizeLater(String customer, String text) throws InterruptedException {
        KeyedRateLimiter tokens = limiters.policy("tokens");
        try (Reservation reservation = tokens.reserve(customer, 500, Duration.ofMinutes(1))) {
            reservation.settle(model.summarize(text).tokens());
        }
    }
}
