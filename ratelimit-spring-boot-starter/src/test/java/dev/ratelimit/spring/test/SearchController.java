package dev.ratelimit.spring.test;

import dev.ratelimit.spring.RateLimited;
import java.util.function.Supplier;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Implements an interface, so that it has no mapping unless it is proxied by class. */
@RestController
class SearchController implements Supplier<String> {

    @Override
    @GetMapping("/search")
    @RateLimited("2/min")
    public String get() {
        return "found";
    }

    @GetMapping("/browse")
    String browse() {
        return "shelves";
    }
}
