package dev.ratelimit.spring.stacks;

import static org.springframework.security.config.Customizer.withDefaults;

import dev.ratelimit.spring.servlet.SecuredApp;
import org.springframework.context.annotation.Bean;
import org.springframework.security.authentication.AuthenticationServiceException;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.oauth2.jwt.NimbusReactiveJwtDecoder;
import org.springframework.security.oauth2.jwt.ReactiveJwtDecoder;
import org.springframework.security.web.server.SecurityWebFilterChain;
import reactor.core.publisher.Mono;

/** {@link SecuredApp} in WebFlux. */
class SecuredWebFluxApp {

    @Bean
    ReactiveAuthenticationManager passwords() {
        return given -> Mono.defer(() -> {
            if (given.getName().equals("outage")) {
                return Mono.error(new AuthenticationServiceException("The user database is down"));
            }
            String role = given.getName().startsWith("premium") ? "ROLE_PREMIUM" : "ROLE_USER";
            return given.getCredentials().equals("right")
                    ? Mono.just(UsernamePasswordAuthenticationToken.authenticated(
                            given.getName(), null, AuthorityUtils.createAuthorityList(role)))
                    : Mono.error(new BadCredentialsException("wrong"));
        });
    }

    @Bean
    ReactiveJwtDecoder tokens() {
        return NimbusReactiveJwtDecoder.withSecretKey(SecuredApp.SIGNING).build();
    }

    @Bean
    SecurityWebFilterChain everythingElse(ServerHttpSecurity http) {
        return http.csrf(csrf -> csrf.disable())
                .authorizeExchange(requests -> requests.pathMatchers("/open/**", "/actuator/health")
                        .permitAll()
                        .anyExchange()
                        .authenticated())
                .formLogin(withDefaults())
                .httpBasic(withDefaults())
                .oauth2ResourceServer(server -> server.jwt(withDefaults()))
                .build();
    }
}
