/** What every shared store needs, apart from its wire. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.store.shared;

import org.jspecify.annotations.NullMarked;
