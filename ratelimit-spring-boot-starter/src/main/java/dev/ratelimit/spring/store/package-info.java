/** Where usage is kept per key, and the in-memory store. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.store;

import org.jspecify.annotations.NullMarked;
