package dev.ratelimit.spring.reactive;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.springframework.http.HttpHeaders;

/** Methods whose signatures changed when {@link HttpHeaders} stopped being a map in Spring 7, so one jar links with both. */
final class HeaderLines {

    private HeaderLines() {}

    @SuppressWarnings("unchecked") // In Spring 6 it maps names to lists of strings.
    static List<String> of(HttpHeaders headers, String name) {
        return headers instanceof Map<?, ?> map
                ? Objects.requireNonNullElse((List<String>) map.get(name), List.of())
                : headers.getOrEmpty(name);
    }

    static void remove(HttpHeaders headers, String name) {
        if (headers instanceof Map<?, ?> map) {
            map.remove(name);
        } else {
            headers.remove(name);
        }
    }
}
