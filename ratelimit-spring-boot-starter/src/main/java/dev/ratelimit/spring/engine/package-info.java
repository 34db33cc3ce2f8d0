/** Policies, their tiers and keys, and the one decision path. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.engine;

import org.jspecify.annotations.NullMarked;
