package dev.ratelimit.spring.reactive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.RawResponse;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.reactor.netty.NettyServerCustomizer;
import org.springframework.context.annotation.Bean;
import reactor.netty.http.server.ProxyProtocolSupportType;

class ProxyProtocolTest {

    static class BehindBalancer {
        @Bean
        NettyServerCustomizer proxyProtocol() {
            return server -> server.proxyProtocol(ProxyProtocolSupportType.ON);
        }
    }

    private static int status(TestApp app, String client, String headerLines) {
        return RawResponse.of(app.exchange("PROXY TCP4 " + client + " 127.0.0.1 40000 80\r\n"
                        + "GET /a HTTP/1.0\r\nHost: localhost\r\n" + headerLines + "\r\n"))
                .status();
    }

    @ParameterizedTest
    @ValueSource(strings = {"none", "native", "framework"})
    void theClientIsTheOneThatTheBalancerNamesWhateverHeadersItAdds(String strategy) {
        try (TestApp app = TestApp.start(
                Stack.WEBFLUX,
                List.of(BehindBalancer.class),
                "server.forward-headers-strategy=" + strategy,
                "ratelimit.trusted-proxies=127.0.0.1",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.key=ip",
                "ratelimit.policies.all.limit=1/h")) {
            assertThat(status(app, "203.0.113.7", "")).isEqualTo(404);
            assertThat(status(app, "203.0.113.7", "X-Forwarded-For: 203.0.113.9\r\n"))
                    .isEqualTo(429);
            assertThat(status(app, "203.0.113.7", "Forwarded: for=203.0.113.9\r\n"))
                    .isEqualTo(429);
            assertThat(status(app, "203.0.113.8", "X-Forwarded-For: 203.0.113.7\r\n"))
                    .isEqualTo(404);
        }
    }
}
