package dev.ratelimit.spring.engine;

import java.lang.reflect.Method;

/** The request that a limited method is called within, as each web stack presents it. */
public interface Request {

    /** Returns the request's admission, which its handler's annotations join. */
    Admission admission();

    /** Returns true once, if this call of a method is the start of the request's handler. */
    boolean entersHandler(Method method);

    /** Learns that the handler has been admitted, or replaced by its fallback, and is about to run. */
    void handlerStarts();

    /** Learns of an exception that may say that credentials were rejected, and that the application may yet catch. */
    void note(Throwable failure);
}
