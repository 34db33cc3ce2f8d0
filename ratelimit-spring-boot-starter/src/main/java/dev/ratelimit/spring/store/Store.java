package dev.ratelimit.spring.store;

/** A place to keep usage. */
public interface Store {

    /** Returns the budgets of one policy. Called once per policy. */
    Budgets open(Terms terms);
}
