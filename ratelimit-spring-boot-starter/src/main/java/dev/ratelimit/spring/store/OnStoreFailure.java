package dev.ratelimit.spring.store;

/** What happens to requests while a shared store is out of reach. */
public enum OnStoreFailure {
    /** Each instance enforces the limit alone. */
    LOCAL,
    /** Requests pass uncounted. */
    ALLOW,
    /** Requests are refused with a 503. */
    DENY
}
