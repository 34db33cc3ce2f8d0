/** What the filter has to know of Spring Security. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.servlet.security;

import org.jspecify.annotations.NullMarked;
