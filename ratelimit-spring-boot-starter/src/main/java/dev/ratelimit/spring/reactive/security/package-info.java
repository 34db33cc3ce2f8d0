/** What the WebFlux adapter knows of Spring Security. */
@NullMarked
package dev.ratelimit.spring.reactive.security;

import org.jspecify.annotations.NullMarked;
