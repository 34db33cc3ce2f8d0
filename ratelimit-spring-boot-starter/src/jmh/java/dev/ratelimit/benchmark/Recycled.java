package dev.ratelimit.benchmark;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.ByteArrayOutputStream;
import java.io.CharArrayWriter;
import java.io.PrintWriter;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.springframework.mock.web.DelegatingServletOutputStream;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.mock.web.MockHttpServletResponse;

/**
 * A request and response that are used again, as a server's are, for its clients in turn. Headers and body
 * go into arrays, as in a server: the maps and streams of Spring's mocks would cost more than the filter under test.
 */
@State(Scope.Thread)
public class Recycled implements FilterChain {

    static final String PATH = "/api/service0/items/42";

    @Param("1000")
    public int clients;

    @Param("4")
    public int ipVersion;

    private String[] addresses;
    private final String[] headers = new String[32];
    private int headerCount;
    private int client;
    private boolean proxied;

    private final ByteArrayOutputStream body = new ByteArrayOutputStream();
    private final CharArrayWriter text = new CharArrayWriter();
    private final PrintWriter writer = new PrintWriter(text);
    private final ServletOutputStream stream = new DelegatingServletOutputStream(body) {
        @Override
        public void write(byte[] bytes, int offset, int length) {
            body.write(bytes, offset, length);
        }
    };

    boolean passed;

    final MockHttpServletRequest request = new MockHttpServletRequest("GET", PATH) {
        @Override
        public String getRemoteAddr() {
            return proxied ? "10.0.0.1" : addresses[client];
        }

        @Override
        public String getHeader(String name) {
            return proxied && name.equalsIgnoreCase("X-Forwarded-For") ? addresses[client] : null;
        }

        @Override
        public Enumeration<String> getHeaders(String name) {
            String value = getHeader(name);
            return value == null ? Collections.emptyEnumeration() : Collections.enumeration(List.of(value));
        }
    };

    final MockHttpServletResponse response = new MockHttpServletResponse() {
        @Override
        public void setHeader(String name, String value) {
            headers[headerCount++] = name;
            headers[headerCount++] = value;
        }

        @Override
        public boolean containsHeader(String name) {
            for (int i = 0; i < headerCount; i += 2) {
                if (headers[i].equalsIgnoreCase(name)) {
                    return true;
                }
            }
            return false;
        }

        @Override
        public void setContentType(String type) {
            setHeader("Content-Type", type);
        }

        @Override
        public void setContentLength(int length) {}

        @Override
        public ServletOutputStream getOutputStream() {
            return stream;
        }

        @Override
        public PrintWriter getWriter() {
            return writer;
        }
    };

    @Setup
    public void drawAddresses() {
        addresses = addresses(clients, ipVersion);
    }

    static String[] addresses(int clients, int ipVersion) {
        return IntStream.range(0, clients)
                .mapToObj(i -> ipVersion == 4
                        ? "198." + (18 + (i >> 16)) + "." + (i >> 8 & 255) + "." + (i & 255)
                        : String.format("2001:db8:%x:%x:5c1e:9a0f:77b2:d43", i >> 16, i & 0xffff))
                .toArray(String[]::new);
    }

    void recycle(boolean throughProxy) {
        proxied = throughProxy;
        client = (client + 1) % addresses.length;
        headerCount = 0;
        request.clearAttributes();
        if (!passed) {
            body.reset();
            text.reset();
        }
        passed = false;
    }

    @Override
    public void doFilter(ServletRequest onward, ServletResponse answer) {
        passed = true;
    }
}
