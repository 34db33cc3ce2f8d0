package dev.ratelimit.sample;

record Book(int id, String title, String author, int priceCents) {}
