/** The beans with which a servlet application chooses keys, tiers and the body of a refusal. */
@NullMarked
package dev.ratelimit.spring.web;

import org.jspecify.annotations.NullMarked;
