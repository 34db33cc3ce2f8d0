/** A bookshop's API, limited in each of the ways that the starter offers. */
@NullMarked
package dev.ratelimit.sample;

import org.jspecify.annotations.NullMarked;
