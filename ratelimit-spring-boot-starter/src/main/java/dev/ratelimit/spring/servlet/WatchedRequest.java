package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.LoginEvidence;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Gathers {@link LoginEvidence}: it wraps the request to see whether a filter reads credentials from the body. */
final class WatchedRequest extends HttpServletRequestWrapper {

    /** Tomcat 10 reads a form that was cut off as an empty one, which Spring Security then rejects. */
    private static final String TOMCAT_FORM_FAILURE = "org.apache.catalina.parameter_parse_failed_reason";

    private static final Set<String> CUT_OFF = Set.of("CLIENT_DISCONNECT", "IO_ERROR", "REQUEST_BODY_INCOMPLETE");

    private final LoginEvidence login;

    @Nullable
    WriteWatcher response;

    WatchedRequest(HttpServletRequest request, LoginEvidence login) {
        super(request);
        this.login = login;
    }

    /** Returns whether the request's credentials, if it had any, never arrived. */
    boolean wasCutOff() {
        return CUT_OFF.contains(String.valueOf(getAttribute(TOMCAT_FORM_FAILURE)))
                && getParameterMap().isEmpty()
                && !LoginEvidence.namesCredentials(new ServletHead(this));
    }

    /** The server would hand the application its own response, whose commit nobody sees. */
    @Override
    public AsyncContext startAsync() {
        return response == null ? super.startAsync() : startAsync(this, response);
    }

    @Override
    public @Nullable String getParameter(String name) {
        String value = super.getParameter(name);
        if (value != null) {
            login.noteParameterRead(name);
        }
        return value;
    }

    @Override
    public ServletInputStream getInputStream() throws IOException {
        login.noteBodyRead();
        return super.getInputStream();
    }

    @Override
    public BufferedReader getReader() throws IOException {
        login.noteBodyRead();
        return super.getReader();
    }
}
