/** Meters, the endpoint and health. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.actuate;

import org.jspecify.annotations.NullMarked;
