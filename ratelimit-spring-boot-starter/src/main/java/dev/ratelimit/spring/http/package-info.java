/** Paths, client addresses, headers and refusals, for any web stack. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.http;

import org.jspecify.annotations.NullMarked;
