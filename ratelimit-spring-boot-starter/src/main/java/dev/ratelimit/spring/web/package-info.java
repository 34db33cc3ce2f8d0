/** From a request to policies, and from a decision to a response. Applications use its three interfaces. */
@NullMarked
package dev.ratelimit.spring.web;

import org.jspecify.annotations.NullMarked;
