package dev.ratelimit.sample;

import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Stands for an old system that takes two calls a second. The {@code warehouse} policy queues them. */
@RestController
class WarehouseController {

    private static final int COPIES = 12;

    private final Catalog catalog;

    WarehouseController(Catalog catalog) {
        this.catalog = catalog;
    }

    @GetMapping("/warehouse/stock/{id}")
    Stock stock(@PathVariable int id) {
        return new Stock(catalog.book(id).title(), COPIES);
    }

    record Stock(String title, int copies) {}
}
