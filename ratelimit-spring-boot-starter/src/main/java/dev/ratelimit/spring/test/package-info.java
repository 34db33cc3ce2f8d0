/** Support for an application's own tests. */
@NullMarked
package dev.ratelimit.spring.test;

import org.jspecify.annotations.NullMarked;
