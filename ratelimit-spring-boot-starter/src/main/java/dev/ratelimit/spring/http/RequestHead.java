package dev.ratelimit.spring.http;

import java.util.Collection;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** What a request says ahead of its body, on either web stack. */
public interface RequestHead {

    String method();

    @Nullable
    String header(String name);

    Collection<String> headerNames();

    /** Returns the query as it was sent. */
    @Nullable
    String query();

    /** Returns the declared length of the body, or -1. */
    long contentLength();

    /** Returns whether this could be a browser's preflight, which has neither credentials nor a body. */
    default boolean isBare() {
        return contentLength() <= 0
                && header(HttpHeaders.TRANSFER_ENCODING) == null
                && headerNames().stream().noneMatch(LoginEvidence.CREDENTIALS);
    }

    default boolean hasBody() {
        long length = contentLength();
        return length > 0
                || header(HttpHeaders.TRANSFER_ENCODING) != null
                || (length < 0 && header(HttpHeaders.CONTENT_TYPE) != null && method().startsWith("P"));
    }
}
