package dev.ratelimit.spring.test;

import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.security.web.DefaultSecurityFilterChain;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.util.matcher.AnyRequestMatcher;

@SpringBootConfiguration
@EnableAutoConfiguration
@Import(SearchController.class)
class SearchApplication {

    @Bean
    SecurityFilterChain openToAll() {
        return new DefaultSecurityFilterChain(AnyRequestMatcher.INSTANCE);
    }
}
