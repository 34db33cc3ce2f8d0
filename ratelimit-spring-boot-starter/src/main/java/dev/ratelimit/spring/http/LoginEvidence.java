package dev.ratelimit.spring.http;

import dev.ratelimit.spring.engine.Outcome;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.http.HttpStatus;

/**
 * Tells whether a request presented credentials that were rejected: Spring Security said so, or the request carried
 * some and got a 401.
 */
public final class LoginEvidence {

    /** The name of a header or parameter that carries credentials, unless the word before shows that it does not. */
    static final Predicate<String> CREDENTIALS = Pattern.compile(
                    "(?i)(?<!([cx]srf|websocket|idempotency|sort|page|next|continuation)[-_]?)"
                            + "(auth|authorization|key|secret|signature|token|pass(word|wd|code)|(?<![a-z])(pass|pwd|pin|otp))$")
            .asPredicate();

    private volatile boolean reachedApplication;
    private volatile boolean loginFailed;
    private volatile boolean rejected;
    private volatile boolean bodyRead;

    /** Learns that the request got past Spring Security, if there is any. */
    public void noteReachedApplication() {
        reachedApplication = true;
    }

    /** Learns that a login filter failed. Unless the credentials were rejected too, that was no fault of the client's. */
    void noteLoginFailed() {
        loginFailed = true;
    }

    void noteRejection() {
        rejected = true;
    }

    public void noteBodyRead() {
        bodyRead = true;
    }

    /** Learns that a parameter has been read, which may have come from a form. */
    public void noteParameterRead(String name) {
        if (!reachedApplication && CREDENTIALS.test(name)) {
            bodyRead = true;
        }
    }

    /** Returns how the request ended, given its status and whether the response has {@code WWW-Authenticate}. */
    public Outcome outcome(RequestHead request, int status, BooleanSupplier challenges) {
        if (rejected || loginFailed || status != HttpStatus.UNAUTHORIZED.value()) {
            return new Outcome(status, rejected);
        }
        // Spring Security also answers 401 to any anonymous POST, without looking at its body.
        boolean bodyChecked = reachedApplication || (bodyRead && !challenges.getAsBoolean());
        return new Outcome(status, (bodyChecked && request.hasBody()) || namesCredentials(request));
    }

    /** Returns whether the name of a header, or of a parameter in the query, is that of credentials. */
    public static boolean namesCredentials(RequestHead request) {
        // Asking for the parameters would read a form's body.
        Stream<String> inQuery = Stream.of(Objects.toString(request.query(), "").split("&"))
                .map(pair -> pair.split("=", 2)[0])
                .map(name -> URLDecoder.decode(name.replaceAll("%(?!\\p{XDigit}{2})", ""), StandardCharsets.UTF_8));
        return Stream.concat(request.headerNames().stream(), inQuery).anyMatch(CREDENTIALS);
    }
}
