/** The wire to PostgreSQL, MySQL, MariaDB and H2. */
@NullMarked
package dev.ratelimit.spring.store.jdbc;

import org.jspecify.annotations.NullMarked;
