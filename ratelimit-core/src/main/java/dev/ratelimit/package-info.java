/** Rate limiting without a framework. Start at {@link dev.ratelimit.RateLimiter}. */
@NullMarked
package dev.ratelimit;

import org.jspecify.annotations.NullMarked;
