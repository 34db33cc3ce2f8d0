package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.security.authentication.AnonymousAuthenticationToken;
import org.springframework.security.authentication.AuthenticationCredentialsNotFoundException;
import org.springframework.security.authentication.AuthenticationServiceException;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.InsufficientAuthenticationException;
import org.springframework.security.authentication.LockedException;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContextHolder;

class SecurityCallerTest {

    private final Caller caller = new SecurityCaller();

    @AfterEach
    void signOut() {
        SecurityContextHolder.clearContext();
    }

    @ParameterizedTest
    @CsvSource({
        "GOLD, GOLD, true", "ROLE_GOLD, GOLD, true", "ROLE_GOLD, gold, true", "ROLE_GOLD, ROLE_GOLD, true",
        "ROLE_GOLDEN, GOLD, false", "RULE_GOLD, GOLD, false", "ROLE_BOLD, GOLD, false", "SCOPE_gold, gold, false"
    })
    void aRoleMatchesTheAuthorityWithOrWithoutItsPrefix(String authority, String role, boolean expected) {
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("ann", "", "X", authority));

        assertThat(caller.user()).isEqualTo("ann");
        assertThat(caller.hasRole(role)).isEqualTo(expected);
    }

    @Test
    void anonymousAndUncheckedCallersAreNobody() {
        Authentication unchecked = new TestingAuthenticationToken("ann", "", "GOLD");
        unchecked.setAuthenticated(false);
        var anonymous = new AnonymousAuthenticationToken("k", "guest", AuthorityUtils.createAuthorityList("GOLD"));

        for (Authentication authentication : new Authentication[] {null, unchecked, anonymous}) {
            SecurityContextHolder.getContext().setAuthentication(authentication);
            assertThat(caller.user()).isNull();
            assertThat(caller.hasRole("GOLD")).isFalse();
        }
    }

    @Test
    void missingCredentialsAndOutagesAreNoRejection() {
        assertThat(new Throwable[] {new LockedException(""), new RuntimeException(new BadCredentialsException(""))})
                .allMatch(caller::rejectsCredentials);
        assertThat(new Throwable[] {
                    new InsufficientAuthenticationException(""),
                    new AuthenticationCredentialsNotFoundException(""),
                    new AuthenticationServiceException(""),
                    new IllegalStateException()
                })
                .noneMatch(caller::rejectsCredentials);
    }

    @Test
    void aCycleOfCausesEnds() {
        Exception first = new Exception();
        first.initCause(new Exception(first));

        assertThat(caller.rejectsCredentials(first)).isFalse();
    }
}
