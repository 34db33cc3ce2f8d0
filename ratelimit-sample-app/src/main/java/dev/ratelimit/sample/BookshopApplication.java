package dev.ratelimit.sample;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.scheduling.annotation.EnableScheduling;

/** The sample. Nothing here turns rate limiting on: the dependency does. */
@SpringBootApplication
@EnableScheduling
public class BookshopApplication {

    static {
        // The jdbc profile's H2 would otherwise offer its file on every network interface.
        System.setProperty("h2.bindAddress", "127.0.0.1");
    }

    /** Serves the shop on loopback. */
    public static void main(String[] args) {
        SpringApplication.run(BookshopApplication.class, args);
    }
}
