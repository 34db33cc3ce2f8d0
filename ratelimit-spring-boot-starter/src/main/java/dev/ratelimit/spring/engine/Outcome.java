package dev.ratelimit.spring.engine;

/**
 * How a call ended.
 *
 * @param status the response's status; outside a request, 200 for a return and 500 for an exception
 * @param authFailure whether credentials were presented and rejected
 */
public record Outcome(int status, boolean authFailure) {}
