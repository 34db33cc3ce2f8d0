package dev.ratelimit.spring.http;

/**
 * What the application's properties say about its server.
 *
 * @param securityOrder the order of Spring Security's servlet filter
 */
public record WebSettings(ClientAddresses addresses, Mappings mappings, int securityOrder) {}
