package com.example;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@EnableCaching
@SpringBootApplication
public class ConsumerApplication {

    public static void main(String[] arguments) {
        SpringApplication.run(ConsumerApplication.class, arguments);
    }

    @RestController
    record Caches(CacheManager manager) {

        @GetMapping("/caches")
        String kind() {
            return manager.getClass().getSimpleName();
        }
    }

    @RestController
    static class Shop {

        @GetMapping({"/items/1", "/account", "/stored/*"})
        String page() {
            return "page";
        }

        @GetMapping("/search")
        @RateLimited(value = "2/hour", key = "#shop")
        String search(@RequestParam String shop) {
            return shop;
        }

        @GetMapping("/queue")
        @RateLimited(value = "1/s leaky-bucket", maxWait = "5s")
        String queue() {
            return "done";
        }

        @ExceptionHandler
        String refused(RateLimitExceededException refusal) {
            return "refused by " + refusal.policy();
        }
    }
}
