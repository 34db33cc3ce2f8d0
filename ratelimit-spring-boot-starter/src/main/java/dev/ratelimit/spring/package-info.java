/** What applications import: the annotation, the bean, the exception and the event. */
@NullMarked
package dev.ratelimit.spring;

import org.jspecify.annotations.NullMarked;
