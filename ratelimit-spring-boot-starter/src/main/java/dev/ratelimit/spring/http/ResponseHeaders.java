package dev.ratelimit.spring.http;

import static org.springframework.http.HttpHeaders.ACCESS_CONTROL_ALLOW_ORIGIN;
import static org.springframework.http.HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS;

import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.springframework.http.HttpHeaders;
import org.springframework.util.StringUtils;

/** A response's headers, on either web stack. */
public interface ResponseHeaders extends QuotaHeaders.Sink {

    boolean has(String name);

    Collection<String> lines(String name);

    /** Adds the quota headers that are set to those that the application exposes, if it has allowed the origin. */
    default void exposeQuotas() {
        if (!has(ACCESS_CONTROL_ALLOW_ORIGIN)) {
            return;
        }
        Set<String> exposed = new LinkedHashSet<>();
        for (String line : lines(ACCESS_CONTROL_EXPOSE_HEADERS)) {
            exposed.addAll(List.of(StringUtils.tokenizeToStringArray(line, ",")));
        }
        if (exposed.addAll(QuotaHeaders.NAMES.stream().filter(this::has).toList())) {
            set(ACCESS_CONTROL_EXPOSE_HEADERS, String.join(", ", exposed));
        }
    }

    /** Sets a refusal's headers. A handler may have allowed caching, and no cache may serve a refusal to others. */
    default void describe(Refusal refusal) {
        if (has(HttpHeaders.CACHE_CONTROL) || has(HttpHeaders.EXPIRES)) {
            set(HttpHeaders.CACHE_CONTROL, "no-store");
        }
        refusal.writeHeaders(this);
        exposeQuotas();
    }
}
