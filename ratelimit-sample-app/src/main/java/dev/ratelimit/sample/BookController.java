package dev.ratelimit.sample;

import dev.ratelimit.spring.RateLimited;
import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The {@code api} policy in application.yml covers all of this. The dearer calls have a limit of their own too. */
@RestController
@RequestMapping("/api")
class BookController {

    private final Catalog catalog;

    BookController(Catalog catalog) {
        this.catalog = catalog;
    }

    @GetMapping("/books/{id}")
    Book book(@PathVariable int id) {
        return catalog.book(id);
    }

    @GetMapping("/search")
    @RateLimited("5/min")
    List<Book> search(@RequestParam String q) {
        return catalog.search(q);
    }

    /** Takes a permit for each book that it prices. */
    @GetMapping("/quote")
    @RateLimited(value = "20/min", name = "quote", cost = "#ids.size()")
    Quote quote(@RequestParam List<Integer> ids) {
        return new Quote(
                ids.size(),
                ids.stream().map(catalog::book).mapToLong(Book::priceCents).sum());
    }

    record Quote(int books, long totalCents) {}
}
