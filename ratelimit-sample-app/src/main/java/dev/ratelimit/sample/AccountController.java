package dev.ratelimit.sample;

import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.RateLimiters;
import jakarta.servlet.http.HttpServletRequest;
import org.jspecify.annotations.Nullable;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.view.RedirectView;

/** Tells the front page who its user is and what they have left. No policy covers this, so asking spends nothing. */
@RestController
class AccountController {

    private final RateLimiters limiters;

    AccountController(RateLimiters limiters) {
        this.limiters = limiters;
    }

    @GetMapping("/account")
    Account account(HttpServletRequest request) {
        String user = request.getRemoteUser();
        String key = user != null ? user : "ip=" + request.getRemoteAddr();
        return new Account(
                user,
                limiters.policy("api").usage(key),
                limiters.policy("words").usage(key),
                limiters.policy("streams").usage(key));
    }

    @GetMapping("/account/csrf")
    String csrf(CsrfToken token) {
        return token.getToken();
    }

    /** The form is on the front page. */
    @GetMapping("/login")
    RedirectView login() {
        return new RedirectView("/", true);
    }

    record Account(@Nullable String user, KeyUsage api, KeyUsage words, KeyUsage streams) {}
}
