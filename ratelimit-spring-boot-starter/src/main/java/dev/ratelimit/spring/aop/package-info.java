/** From an annotated call to policies. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.aop;

import org.jspecify.annotations.NullMarked;
