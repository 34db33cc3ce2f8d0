package dev.ratelimit.spring.http;

import java.util.List;

/**
 * Where the application has put what patterns have to know of.
 *
 * @param servletPath what precedes the paths of Spring MVC's handlers, such as {@code /api}, or nothing
 * @param probes the patterns of the health probes, after that path
 */
public record Mappings(String servletPath, List<String> probes) {}
