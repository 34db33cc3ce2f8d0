/** What every other package may need, and knows nothing of limiting. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.support;

import org.jspecify.annotations.NullMarked;
