package dev.ratelimit.spring.policy;

import inet.ipaddr.IPAddress;
import java.lang.reflect.Method;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Who is asking. The defaults describe a thread that serves no request and has no user. */
public interface Caller {

    /** The address of a caller that has none. */
    String NO_ADDRESS = "none";

    /** From {@link #tier}: the application's resolver threw. No tier can have this name. */
    String TIER_UNKNOWN = "?";

    /** Returns the authenticated user's name. */
    default @Nullable String user() {
        return null;
    }

    /** Returns whether the user has a role. */
    default boolean hasRole(String role) {
        return false;
    }

    /** Returns the client's address as keys spell it. */
    default String address() {
        return NO_ADDRESS;
    }

    /** Returns the client's exact address. */
    default @Nullable IPAddress ip() {
        return null;
    }

    /** Returns a part that is read from the request: a header, a parameter, a path variable or a bean's answer. */
    default @Nullable String read(KeyPart part) {
        return null;
    }

    /** Returns the tier that the application chose. */
    default @Nullable String tier(String policy) {
        return null;
    }

    /** Returns whether an exception says that credentials were presented and rejected. */
    default boolean rejectsCredentials(Throwable failure) {
        return false;
    }

    /** Learns of an exception that may say so, and that the application may yet catch. */
    default void note(Throwable failure) {}

    /** Returns the admission of the request, if there is one. */
    default @Nullable Admission admission() {
        return null;
    }

    /** Returns the admission of the request, if this call of a method is the start of its handler. */
    default @Nullable Admission enterHandler(Method method) {
        return null;
    }

    /** Learns that the handler has been admitted, or replaced by its fallback, and is about to run. */
    default void handlerStarts() {}

    /** Takes over provisional claims, to settle them by the request's outcome. Returns false if none is to come. */
    default boolean settleLater(List<Claim> claims) {
        return false;
    }
}
