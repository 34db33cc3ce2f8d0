package dev.ratelimit.spring.servlet;

import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.concurrent.atomic.AtomicBoolean;

/** Runs a task when writing a response's body has sent its status, which can be long before the response ends. */
final class CommitWatcher extends HttpServletResponseWrapper {

    private final AtomicBoolean seen = new AtomicBoolean();
    private final Runnable onCommit;

    CommitWatcher(HttpServletResponse response, Runnable onCommit) {
        super(response);
        this.onCommit = onCommit;
    }

    void check() {
        if (!seen.get() && isCommitted() && seen.compareAndSet(false, true)) {
            onCommit.run();
        }
    }

    @Override
    public void flushBuffer() throws IOException {
        super.flushBuffer();
        check();
    }

    @Override
    public PrintWriter getWriter() throws IOException {
        PrintWriter writer = super.getWriter();
        Writer watched = new Writer() {
            @Override
            public void write(char[] text, int offset, int length) {
                writer.write(text, offset, length);
                check();
            }

            @Override
            public void flush() {
                writer.flush();
                check();
            }

            @Override
            public void close() {
                writer.close();
            }
        };
        return new PrintWriter(watched) {
            @Override
            public boolean checkError() {
                return super.checkError() || writer.checkError();
            }
        };
    }

    @Override
    public ServletOutputStream getOutputStream() throws IOException {
        ServletOutputStream stream = super.getOutputStream();
        return new ServletOutputStream() {
            @Override
            public void write(int value) throws IOException {
                stream.write(value);
                check();
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                stream.write(bytes, offset, length);
                check();
            }

            /** The server's own stream knows the response's encoding. */
            @Override
            public void print(String text) throws IOException {
                stream.print(text);
                check();
            }

            @Override
            public void flush() throws IOException {
                stream.flush();
                check();
            }

            @Override
            public void close() throws IOException {
                stream.close();
            }

            @Override
            public boolean isReady() {
                return stream.isReady();
            }

            @Override
            public void setWriteListener(WriteListener listener) {
                stream.setWriteListener(listener);
            }
        };
    }
}
