package dev.ratelimit.sample;

import java.util.List;
import java.util.Locale;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Component;
import org.springframework.web.server.ResponseStatusException;

/** The books on sale. */
@Component
class Catalog {

    private final List<Book> books = List.of(
            new Book(1, "Frankenstein", "Mary Shelley", 899),
            new Book(2, "The Time Machine", "H. G. Wells", 650),
            new Book(3, "Middlemarch", "George Eliot", 1299),
            new Book(4, "Hard Times", "Charles Dickens", 799),
            new Book(5, "Persuasion", "Jane Austen", 725));

    List<Book> search(String text) {
        String wanted = text.toLowerCase(Locale.ROOT);
        return books.stream()
                .filter(book -> (book.title() + " " + book.author())
                        .toLowerCase(Locale.ROOT)
                        .contains(wanted))
                .toList();
    }

    Book book(int id) {
        return books.stream()
                .filter(book -> book.id() == id)
                .findAny()
                .orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND, "No book has the id " + id));
    }
}
