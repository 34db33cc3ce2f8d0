package dev.ratelimit.sample;

import dev.ratelimit.spring.RateLimited;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Stands for a job that polls a supplier who allows two calls a minute. With Redis that holds however many instances
 * run the job.
 */
@Component
class PriceSync {

    private static final Logger log = LoggerFactory.getLogger(PriceSync.class);

    @Scheduled(initialDelay = 20, fixedRate = 20, timeUnit = TimeUnit.SECONDS)
    @RateLimited(value = "2/min sliding-window", name = "price-sync", fallback = "skip")
    public void run() {
        log.info("Asked the supplier for prices");
    }

    void skip() {
        log.info("Skipped a price sync, to keep within the supplier's quota");
    }
}
