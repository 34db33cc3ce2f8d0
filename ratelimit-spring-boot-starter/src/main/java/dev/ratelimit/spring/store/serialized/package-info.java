/** Runs the rules of a key in Java, for the shared stores that can only keep bytes. */
@NullMarked
package dev.ratelimit.spring.store.serialized;

import org.jspecify.annotations.NullMarked;
