package dev.ratelimit.spring.aop.other;

import dev.ratelimit.spring.RateLimited;

/** Classes for tests that need a second package. */
public final class Namesakes {

    private Namesakes() {}

    public static class Mailer {
        @RateLimited("3/day")
        public void send() {}

        @RateLimited(policy = "routes")
        public void list() {}
    }

    public static class Hidden {
        @RateLimited("1/day")
        void run() {}
    }
}
