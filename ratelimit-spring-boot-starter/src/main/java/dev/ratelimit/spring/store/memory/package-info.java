/** The store in memory, and the bound on all that grows with keys. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.store.memory;

import org.jspecify.annotations.NullMarked;
