package dev.ratelimit.sample;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.springframework.stereotype.Component;

/** Stands for a language model: it answers slowly, and nobody knows beforehand at what length. */
@Component
class Adviser {

    private static final Duration PER_WORD = Duration.ofMillis(150);

    private static final List<String> REMARKS = List.of(
            "Start it on a quiet evening, and give it three chapters before you judge.",
            "Skip the introduction, which gives the ending away.",
            "Then lend it to a friend, so that you have somebody to argue with.");

    List<String> wordsOn(Book book) {
        String remarks = String.join(" ", REMARKS.subList(0, 1 + book.id() % REMARKS.size()));
        return List.of("Try %s by %s. %s"
                .formatted(book.title(), book.author(), remarks)
                .split(" "));
    }

    void think() {
        LockSupport.parkNanos(PER_WORD.toNanos());
    }
}
