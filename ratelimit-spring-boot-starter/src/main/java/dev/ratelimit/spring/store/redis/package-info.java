/** The wire to Redis. The Lua in the resources of this package decides. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.store.redis;

import org.jspecify.annotations.NullMarked;
