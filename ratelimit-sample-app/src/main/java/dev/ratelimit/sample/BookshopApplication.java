package dev.ratelimit.sample;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.scheduling.annotation.EnableScheduling;

/** The sample. Nothing here turns rate limiting on: the dependency does. */
@SpringBootApplication
@EnableScheduling
public class BookshopApplication {

    /** Serves the shop on loopback. */
    public static void main(String[] args) {
        SpringApplication.run(BookshopApplication.class, args);
    }
}
