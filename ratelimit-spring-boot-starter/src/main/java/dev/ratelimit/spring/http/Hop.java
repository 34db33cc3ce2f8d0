package dev.ratelimit.spring.http;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A request as it arrived: the peer's address and the forwarding header's lines. Each of Boot's forwarded-header
 * strategies rewrites these in its own way, and two of them believe the entry that the client wrote.
 */
public record Hop(@Nullable String peer, List<String> lines) {}
