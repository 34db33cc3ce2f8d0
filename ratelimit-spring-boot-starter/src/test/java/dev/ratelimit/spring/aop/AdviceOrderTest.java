package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.Contexts.admitted;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.support.Contexts;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.resilience.annotation.EnableResilientMethods;
import org.springframework.resilience.annotation.Retryable;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.security.access.AccessDeniedException;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.DefaultTransactionStatus;

class AdviceOrderTest {

    @EnableMethodSecurity
    @EnableResilientMethods
    @EnableTransactionManagement
    static class Features {}

    @SuppressWarnings("serial")
    static class Transactions extends AbstractPlatformTransactionManager {
        final List<String> events = new ArrayList<>();

        @Override
        protected Object doGetTransaction() {
            return new Object();
        }

        @Override
        protected void doBegin(Object transaction, TransactionDefinition definition) {
            events.add("begin");
        }

        @Override
        protected void doCommit(DefaultTransactionStatus status) {
            events.add("commit");
        }

        @Override
        protected void doRollback(DefaultTransactionStatus status) {
            events.add("rollback");
        }
    }

    static class Ledger {
        private int attempts;

        @Retryable(delay = 0)
        @Transactional
        @PreAuthorize("hasRole('CLERK')")
        @RateLimited(value = "2/day", name = "ledger")
        public void post() {
            if (++attempts % 2 == 1) {
                throw new IllegalStateException("conflict");
            }
        }
    }

    private final ApplicationContextRunner runner = Contexts.plain(Features.class, Transactions.class, Ledger.class);

    @AfterEach
    void signOut() {
        SecurityContextHolder.clearContext();
    }

    @Test
    void aDeniedCallSpendsNothing() {
        signIn("ROLE_GUEST");
        runner.run(context -> {
            assertThatThrownBy(context.getBean(Ledger.class)::post).isInstanceOf(AccessDeniedException.class);
            assertThat(context.getBean(RateLimiters.class).policy("ledger").tryAcquire("global", 2))
                    .isTrue();
        });
    }

    @Test
    void retriesAreOneCallAndARefusalIsNeitherRetriedNorGivenATransaction() {
        signIn("ROLE_CLERK");
        runner.run(context -> {
            assertThat(admitted(context.getBean(Ledger.class)::post)).isEqualTo(2);
            assertThat(context.getBean(Transactions.class).events)
                    .containsExactly("begin", "rollback", "begin", "commit", "begin", "rollback", "begin", "commit");
            assertThat(context.getBean(Policies.class)
                            .get("ledger")
                            .tierOf("global")
                            .rejected())
                    .isEqualTo(48);
        });
    }

    @EnableAsync
    static class Background {}

    static class Exporter {
        @Async
        @RateLimited("0/s")
        public CompletableFuture<String> export() {
            return CompletableFuture.completedFuture("done");
        }
    }

    @Test
    void anAsyncCallIsRefusedThroughItsFuture() {
        Contexts.plain(Background.class, Exporter.class).run(context -> {
            CompletableFuture<String> result = context.getBean(Exporter.class).export();
            assertThatThrownBy(result::join).hasCauseInstanceOf(RateLimitExceededException.class);
        });
    }

    private static void signIn(String role) {
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("user", "", role));
    }
}
