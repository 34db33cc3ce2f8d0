package dev.ratelimit.sample;

import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** What the front page calls. Each path has a policy in application.yml, and only the status matters. */
@RestController
class DemoController {

    @GetMapping({
        "/demo/token-bucket",
        "/demo/leaky-bucket",
        "/demo/fixed-window",
        "/demo/sliding-window",
        "/demo/sliding-counter"
    })
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void admitted() {}
}
