package dev.ratelimit.spring.web;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.http.HttpHeaders;

/**
 * Tells whether a request presented credentials that were rejected. No one sign is enough: form login fails with a
 * redirect, and an authentication manager that the application built publishes no events.
 */
final class LoginEvidence {

    /** An event or an exception said that credentials were rejected. */
    volatile boolean rejected;

    /** An event said that credentials were accepted. */
    boolean accepted;

    /** Spring Security checks credentials at this URL. */
    boolean atLoginUrl;

    /** The request got past Spring Security, if there is any. */
    boolean reachedApplication;

    boolean isAuthFailure(HttpServletRequest request, HttpServletResponse response, int status) {
        if (rejected) {
            return true;
        }
        if (status == HttpServletResponse.SC_UNAUTHORIZED) {
            // A 401 counts, unless it is the plain challenge to a request that brought nothing.
            boolean mayHaveLoginBody = reachedApplication && request.getContentType() != null;
            return request.getHeader(HttpHeaders.AUTHORIZATION) != null
                    || mayHaveLoginBody
                    || atLoginUrl
                    || !response.containsHeader(HttpHeaders.WWW_AUTHENTICATE);
        }
        // A 403 there is a missing CSRF token, which stops the request before any password is checked.
        return atLoginUrl && !accepted && status != HttpServletResponse.SC_FORBIDDEN && status < 500;
    }
}
