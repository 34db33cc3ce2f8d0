/** What a store is asked, and the rules of one key. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.store;

import org.jspecify.annotations.NullMarked;
