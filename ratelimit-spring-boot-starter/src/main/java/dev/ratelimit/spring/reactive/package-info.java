/** WebFlux: a request to claims, and a refusal to a response. Applications use the types named {@code Reactive...}. */
@NullMarked
package dev.ratelimit.spring.reactive;

import org.jspecify.annotations.NullMarked;
