package dev.ratelimit.sample;

import static org.springframework.security.config.Customizer.withDefaults;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.annotation.Order;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.crypto.factory.PasswordEncoderFactories;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;
import org.springframework.security.provisioning.UserDetailsManager;
import org.springframework.security.web.SecurityFilterChain;

/**
 * Signing in is optional: it gives a caller a budget of their own, and a plan. Passwords are checked only where the
 * {@code login} policy counts the wrong ones. The actuator is open because the sample listens on loopback alone.
 */
@Configuration(proxyBeanMethods = false)
class SecurityConfiguration {

    @Bean
    @Order(1)
    SecurityFilterChain api(HttpSecurity http) {
        return http.securityMatcher("/api/**").httpBasic(withDefaults()).build();
    }

    @Bean
    SecurityFilterChain pages(HttpSecurity http) {
        // An operator's curl has no CSRF token. Another site's page cannot send the endpoint a DELETE or JSON.
        return http.formLogin(form -> form.loginPage("/")
                        .loginProcessingUrl("/login")
                        .defaultSuccessUrl("/#account", true)
                        .failureUrl("/?error#account"))
                .logout(logout -> logout.logoutSuccessUrl("/#account"))
                .csrf(csrf -> csrf.ignoringRequestMatchers("/actuator/ratelimits/*"))
                .build();
    }

    @Bean
    UserDetailsManager users() {
        String password =
                PasswordEncoderFactories.createDelegatingPasswordEncoder().encode("password");
        return new InMemoryUserDetailsManager(
                User.withUsername("free").password(password).roles("CUSTOMER").build(),
                User.withUsername("premium")
                        .password(password)
                        .roles("CUSTOMER", "PREMIUM")
                        .build());
    }
}
