/** The wire to Memcached. */
@NullMarked
package dev.ratelimit.spring.store.memcached;

import org.jspecify.annotations.NullMarked;
