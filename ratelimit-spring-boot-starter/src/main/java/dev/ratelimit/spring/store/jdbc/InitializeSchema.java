package dev.ratelimit.spring.store.jdbc;

/** When the store creates its table, if that is missing. */
public enum InitializeSchema {

    /** Only in a database that lives in memory. */
    EMBEDDED,

    /** In any database. */
    ALWAYS,

    /** Never. */
    NEVER
}
