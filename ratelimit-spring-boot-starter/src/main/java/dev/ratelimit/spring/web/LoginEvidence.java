package dev.ratelimit.spring.web;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Collections;
import java.util.regex.Pattern;
import org.springframework.http.HttpHeaders;

/**
 * Tells whether a request presented credentials that were rejected. No one sign is enough: form login fails with a
 * redirect, and an authentication manager that the application built publishes no events.
 */
final class LoginEvidence {

    /** The end of the name of a header or parameter that carries credentials. */
    private static final Pattern CREDENTIALS =
            Pattern.compile("(?i)(auth|authorization|key|secret|password|(?<![cx]srf.)token)(=|$)");

    /** An event or an exception said that credentials were rejected. */
    volatile boolean rejected;

    /** A login filter came to an end that it reported. Unless {@link #rejected}, that was no fault of the client. */
    boolean reported;

    /** Spring Security checks credentials at this URL. */
    boolean atLoginUrl;

    /** The request got past Spring Security, if there is any. */
    boolean reachedApplication;

    boolean isAuthFailure(HttpServletRequest request, HttpServletResponse response, int status) {
        if (rejected) {
            return true;
        }
        if (atLoginUrl) {
            // A 403 there is a missing CSRF token, which stops the request before any password is checked.
            return !reported && status != HttpServletResponse.SC_FORBIDDEN && status < 500;
        }
        return status == HttpServletResponse.SC_UNAUTHORIZED && mayHaveCredentials(request, response);
    }

    /** Tells a 401 that rejects something from one that asks an anonymous caller to sign in. */
    private boolean mayHaveCredentials(HttpServletRequest request, HttpServletResponse response) {
        boolean challenges = response.containsHeader(HttpHeaders.WWW_AUTHENTICATE);
        boolean hasBody = request.getContentType() != null;
        if (reachedApplication ? hasBody || !challenges : hasBody && !challenges) {
            return true;
        }
        String query = request.getQueryString();
        return (query != null && CREDENTIALS.matcher(query).find())
                || Collections.list(request.getHeaderNames()).stream().anyMatch(CREDENTIALS.asPredicate());
    }
}
