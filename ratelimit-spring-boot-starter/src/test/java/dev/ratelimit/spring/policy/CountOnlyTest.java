package dev.ratelimit.spring.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CountOnlyTest extends DecisionPath {

    private static final Outcome SUCCESS = new Outcome(200, false);
    private static final Outcome FAILURE = new Outcome(302, true);

    @ParameterizedTest
    @CsvSource({
        "401, 401, false, true", "401, 400, false, false", "401, 402, true, false",
        "4xx, 400, false, true", "4XX, 499, false, true", "4xx, 399, false, false",
        "4xx, 500, false, false", "auth-failure, 302, true, true", "AUTH_FAILURE, 401, false, false",
        "auth failure, 200, true, true", "2xx, -1, false, false"
    })
    void onlyTheNamedOutcomesStayCharged(String item, int status, boolean authFailure, boolean counted) {
        Policy login = policy("login", "5/h").countOnly(item).add();
        Policy all = policy("all", "5/h").add();
        Admission admission = request(ANN, all, login);
        admission.admit();
        assertThat(remaining(login, "ann")).isEqualTo(4);

        admission.settle(new Outcome(status, authFailure));

        assertThat(remaining(login, "ann")).isEqualTo(counted ? 4 : 5);
        assertThat(remaining(all, "ann")).isEqualTo(4);
    }

    @ParameterizedTest
    @ValueSource(strings = {"600", "40", "4x1", "failure", "0xx"})
    void anythingElseIsRefusedByName(String item) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new CountOnly(List.of("401", item)))
                .withMessageContaining("'" + item + "'");
    }

    @ParameterizedTest
    @CsvSource({"auth-failure, true", "401, true", "'401, 4xx', true", "'5xx, 401', true", "4xx, false", "403, false"})
    void failedLoginsAreCountedByNamingThem(String items, boolean expected) {
        CountOnly countOnly = new CountOnly(List.of(items.split(", ", -1)));

        assertThat(countOnly.countsFailedLogins()).isEqualTo(expected);
        assertThat(countOnly).hasToString(items);
    }

    @Test
    void anAdmissionIsProvisionalIfAnyClaimIs() {
        Policy login = policy("login", "5/h").countOnly("401").add();
        Policy all = policy("all", "5/h").add();

        assertThat(request(ANN, all).isProvisional()).isFalse();
        assertThat(request(ANN, all, login).isProvisional()).isTrue();
    }

    @Test
    void aRefusalOwedToARequestInFlightStartsNoBanButOneOwedToAFailureDoes() {
        Policy login =
                policy("login", "1/h").countOnly("auth-failure").banFor(7200).add();
        Admission right = request(ANN, login);
        right.admit();
        assertThat(admit(ANN, login).decision().retryAfter()).hasSeconds(1);
        right.settle(SUCCESS);

        Admission wrong = request(ANN, login);
        assertThat(wrong.admit()).isNull();
        wrong.settle(FAILURE);

        assertThat(admit(ANN, login).decision().retryAfter()).hasHours(2);
    }

    @Test
    void aRefusalIsNoOutcomeToCount() {
        Policy errors = policy("errors", "5/h").countOnly("4xx").add();
        Admission admission = request(ANN, errors);
        admission.admit();
        admission.commit();

        admission.withdraw();
        admission.settle(new Outcome(429, false));

        assertThat(remaining(errors, "ann")).isEqualTo(5);
    }

    @Test
    void aRejectedPasswordStaysChargedThoughItsRequestIsRefusedLater() {
        Policy login = policy("login", "1/h").countOnly("auth-failure").add();
        Policy errors = policy("errors", "5/h").countOnly("5xx").add();
        Policy all = policy("all", "5/h").add();
        Admission admission = request(ANN, login, errors, all);
        admission.admit();

        admission.credentialsRejected();
        admission.withdraw();

        assertThat(remaining(login, "ann")).isZero();
        assertThat(remaining(errors, "ann")).isEqualTo(5);
        assertThat(remaining(all, "ann")).isEqualTo(5);
        assertThat(admission.retryAfter()).isEqualTo(seconds(3600));
    }
}
