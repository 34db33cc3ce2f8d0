package org.springframework.samples;

import dev.ratelimit.spring.RateLimited;

/** Stands where Spring's sample applications do, which is where many people first try a starter. */
public class Clinic {

    @RateLimited("2/day")
    public void visit() {}
}
