package dev.ratelimit.spring.servlet;

import jakarta.servlet.ServletRequest;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Optional;
import org.eclipse.jetty.server.ConnectionMetaData;
import org.eclipse.jetty.server.Request;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds the peer behind Jetty's forwarded-header handling, which leaves the headers themselves alone. */
final class JettyPeer {

    /** By reflection, because the class of Jetty's servlet request moves with each version of Jakarta EE. */
    private static final ClassValue<Optional<Method>> CORE_REQUEST = new ClassValue<>() {
        @Override
        protected Optional<Method> computeValue(Class<?> type) {
            return Optional.ofNullable(ClassUtils.getMethodIfAvailable(type, "getRequest"))
                    .filter(method -> Request.class.isAssignableFrom(method.getReturnType()));
        }
    };

    private JettyPeer() {}

    static @Nullable String ifRewritten(ServletRequest request) {
        Method getter = CORE_REQUEST.get(request.getClass()).orElse(null);
        if (getter == null || !(ReflectionUtils.invokeMethod(getter, request) instanceof Request core)) {
            return null;
        }
        ConnectionMetaData connection = core.getConnectionMetaData();
        SocketAddress peer = connection.getConnection().getEndPoint().getRemoteSocketAddress();
        return peer instanceof InetSocketAddress socket && !peer.equals(connection.getRemoteSocketAddress())
                ? socket.getAddress().getHostAddress()
                : null;
    }
}
