/** Changes to policies while the application runs. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.admin;

import org.jspecify.annotations.NullMarked;
