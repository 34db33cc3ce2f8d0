package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.Hop;
import io.netty.channel.Channel;
import io.netty.util.AttributeKey;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.ClassUtils;
import reactor.netty.Connection;
import reactor.netty.http.server.HttpServerRequest;

/** Reads the {@link Hop} of a request that Spring has not rewritten yet, though Reactor Netty may have. */
final class Hops {

    private static final boolean NETTY =
            ClassUtils.isPresent("reactor.netty.http.server.HttpServerRequest", Hops.class.getClassLoader());

    private Hops() {}

    static Hop of(ServerHttpRequest request, String header) {
        HttpHeaders headers = request.getHeaders();
        // Without these headers the request's address is sound.
        boolean forwarded = headers.getFirst("X-Forwarded-For") != null || headers.getFirst("Forwarded") != null;
        SocketAddress connection = forwarded && NETTY ? Netty.peer(request) : null;
        SocketAddress peer = connection != null ? connection : request.getRemoteAddress();
        return new Hop(
                peer instanceof InetSocketAddress socket ? host(socket) : null,
                List.copyOf(HeaderLines.of(headers, header)));
    }

    private static String host(InetSocketAddress socket) {
        return socket.isUnresolved()
                ? socket.getHostString()
                : socket.getAddress().getHostAddress();
    }

    private static final class Netty {

        /** Where Reactor Netty keeps the client that the PROXY protocol has named. No method returns it unchanged. */
        private static final AttributeKey<SocketAddress> PROXIED =
                AttributeKey.valueOf("remoteAddressFromProxyProtocol");

        static @Nullable SocketAddress peer(ServerHttpRequest request) {
            try {
                Object own = ServerHttpRequestDecorator.getNativeRequest(request);
                return own instanceof HttpServerRequest netty ? peer(netty) : null;
            } catch (IllegalStateException | IllegalArgumentException mock) {
                return null;
            }
        }

        private static @Nullable SocketAddress peer(HttpServerRequest request) {
            // Under HTTP/2 the request's channel is a stream, whose parent is the connection.
            Channel channel = request instanceof Connection connection ? connection.channel() : null;
            for (; channel != null; channel = channel.parent()) {
                SocketAddress client =
                        channel.hasAttr(PROXIED) ? channel.attr(PROXIED).get() : null;
                if (client != null) {
                    return client;
                }
            }
            return request.connectionRemoteAddress();
        }
    }
}
