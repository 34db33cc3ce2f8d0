package dev.ratelimit.spring.redis;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Intent;

/** What is asked about a key. Until something changes, equal questions get equal answers. */
record Question(Limits limits, long cost, long maxWait, Intent intent) {}
