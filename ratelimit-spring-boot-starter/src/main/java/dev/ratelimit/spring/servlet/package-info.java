/** Turns a servlet request into claims, and a refusal into a response. Not for use by applications. */
@NullMarked
package dev.ratelimit.spring.servlet;

import org.jspecify.annotations.NullMarked;
