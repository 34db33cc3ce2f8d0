package dev.ratelimit.spring.policy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.KeyLimitedEvent;
import java.time.Duration;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class AdmissionTest extends DecisionPath {

    @Test
    void aRefusalUsesUpNothingBeforeOrAfterThePolicyThatRefuses() {
        Policy before = policy("before", "10/min").add();
        Policy tight = policy("tight", "1/min").add();
        Policy after = policy("after", "10/min").add();
        assertThat(admit(ANN, before, tight, after)).isNull();
        Admission second = request(ANN, before, tight, after);

        var refusal = second.admit();

        assertThat(refusal.policy()).isEqualTo("tight");
        assertThat(refusal.storeUnavailable()).isFalse();
        assertThat(remaining(before, "ann")).isEqualTo(9);
        assertThat(remaining(after, "ann")).isEqualTo(9);
        assertThat(second.claims()).extracting(Claim::refuses).containsExactly(false, true, false);
        assertThat(policies.all()).extracting(each -> counts(each).allowed()).containsOnly(1L);
        assertThat(policies.all()).extracting(each -> counts(each).rejected()).containsExactly(0L, 0L, 1L);
    }

    @Test
    void aClaimThatWasGivenBackReportsTheQuotaAsItIsAgain() {
        Policy wide = policy("wide", "10/min").add();
        Policy tight = policy("tight", "1/min").add();
        admit(ANN, wide, tight);
        Admission second = request(ANN, wide, tight);
        second.admit();

        Decision given = second.claims().get(0).decision();

        assertThat(given.allowed()).isTrue();
        assertThat(given.remaining()).isEqualTo(9);
        assertThat(given.resetAfter()).hasSeconds(6);
    }

    @Test
    void theLongestWaitRefusesAndTheFirstAmongEquals() {
        Policy minute = policy("minute", "1/min").add();
        Policy hour = policy("hour", "1/h").add();
        Policy twin = policy("twin", "1/h").add();
        admit(ANN, minute, hour, twin);

        assertThat(admit(ANN, minute, hour, twin).policy()).isEqualTo("hour");
        assertThat(admit(ANN, twin, hour, minute).policy()).isEqualTo("twin");
        assertThat(admit(ANN, minute, hour).decision().retryAfter()).hasHours(1);
    }

    @Test
    void withdrawingGivesBackAllButTheWorkDone() {
        Policy done = policy("done", "10/min").add();
        Policy pending = policy("pending", "10/min").add();
        Admission admission = request(ANN, done);
        admission.admit();
        admission.commit();
        admission.add(claim(pending, ANN, 3));
        admission.admit();
        assertThat(remaining(pending, "ann")).isEqualTo(7);

        admission.withdraw();
        admission.withdraw();

        assertThat(remaining(done, "ann")).isEqualTo(9);
        assertThat(remaining(pending, "ann")).isEqualTo(10);
    }

    @Test
    void retryAfterCoversAnEarlierPolicyThatStaysCharged() {
        Policy early = policy("early", "2/h").add();
        Policy late = policy("late", "1/min").add();
        late.tryAcquire("ann");

        assertThat(refusedInSecondStage(early, late).retryAfter()).isEqualTo(seconds(60));
        assertThat(refusedInSecondStage(early, late).retryAfter()).isEqualTo(seconds(1800));
    }

    @Test
    void retryAfterLeavesOutAnEarlierPolicyThatIsGivenBackOrWouldQueueOrIsInShadow() {
        Policy late = policy("late", "1/min").add();
        late.tryAcquire("ann");

        for (Draft early : new Draft[] {
            policy("provisional", "1/h").countOnly("401"),
            policy("queue", "1/h").maxWait(3600),
            policy("shadow", "1/h").mode(Mode.SHADOW)
        }) {
            assertThat(refusedInSecondStage(early.add(), late).retryAfter()).isEqualTo(seconds(60));
        }
    }

    private Admission refusedInSecondStage(Policy early, Policy late) {
        Admission admission = request(ANN, early);
        assertThat(admission.admit()).isNull();
        admission.commit();
        admission.add(claim(late, ANN, 1));
        assertThat(admission.admit()).isNotNull();
        admission.withdraw();
        return admission;
    }

    @Test
    void aPolicyHasHadItsSayOnlyOnceItIsDecided() {
        Policy asked = policy("asked", "1/min").add();
        Admission admission = request(ANN, asked);
        assertThat(admission.hasDecided(asked)).isFalse();

        admission.admit();

        assertThat(admission.hasDecided(asked)).isTrue();
        assertThat(admission.hasDecided(policy("other", "1/min").add())).isFalse();
    }

    @Test
    void aLaterClaimOnTheSameBudgetPaysOnlyTheDifferenceAndCountsOnce() {
        Policy api = policy("api", "10/min").add();
        Admission admission = request(ANN, api);
        admission.admit();
        admission.add(claim(api, ANN, 1));
        assertThat(admission.claims()).hasSize(1);

        admission.add(claim(api, ANN, 4));
        assertThat(admission.admit()).isNull();

        assertThat(remaining(api, "ann")).isEqualTo(6);
        assertThat(counts(api).allowed()).isEqualTo(1);
    }

    @Test
    void aLaterClaimOnAnotherKeyOrPolicyPaysInFull() {
        Policy api = policy("api", "10/min").add();
        Policy other = policy("other", "10/min").add();
        Admission admission = request(ANN, api);
        admission.admit();
        admission.add(claim(api, BOB, 2));
        admission.add(claim(other, ANN, 2));

        admission.admit();

        assertThat(remaining(api, "bob")).isEqualTo(8);
        assertThat(remaining(other, "ann")).isEqualTo(8);
    }

    @Test
    void aRefusedClaimHasPaidNothingTowardsALaterOne() {
        Policy api = policy("api", "1/min").add();
        api.tryAcquire("ann");
        Admission admission = request(ANN, api);
        admission.admit();

        admission.add(claim(api, ANN, 1));

        assertThat(admission.admit()).isNotNull();
    }

    @Test
    void aCostThatCanNeverFitIsNotRetryableThoughPartOfItIsPaid() {
        Policy api = policy("api", "5/min").add();
        Admission admission = request(ANN, api);
        admission.admit();
        admission.add(claim(api, ANN, 6));

        assertThat(admission.admit().decision().retryable()).isFalse();
        assertThat(admission.retryAfter()).isEqualTo(Decision.NEVER);
    }

    @Test
    void retryAfterCoversTheWholeCostWhenItsFirstPartStaysCharged() {
        Policy api = policy("api", "6/min").add();
        api.tryAcquire("ann", 3);
        Admission admission = request(ANN, api);
        admission.admit();
        admission.commit();
        admission.add(claim(api, ANN, 5));
        admission.admit();

        admission.withdraw();

        assertThat(admission.retryAfter()).isEqualTo(seconds(30));
    }

    @Test
    void aShadowPolicyRefusesNothingAndCountsWhatItWould() {
        Policy shadow = policy("shadow", "1/min").mode(Mode.SHADOW).add();
        Policy real = policy("real", "10/min").add();
        admit(ANN, shadow, real);
        Admission second = request(ANN, shadow, real);

        assertThat(second.admit()).isNull();

        assertThat(second.claims()).extracting(Claim::isVisible).containsExactly(false, true);
        assertThat(second.retryAfter()).isZero();
        assertThat(remaining(real, "ann")).isEqualTo(8);
        assertThat(counts(shadow))
                .extracting(Tier::allowed, Tier::rejected, Tier::shadowed)
                .containsExactly(1L, 0L, 1L);
        assertThat(events).isEmpty();
    }

    @Test
    void aKeyIsAnnouncedWhenItStartsBeingRefused() {
        Policy api = policy("api", "1/min").add();
        for (int i = 0; i < 4; i++) {
            admit(ANN, api);
        }

        assertThat(events).extracting(KeyLimitedEvent::key).containsExactly("ann");
        assertThat(events.get(0).decision().retryAfter()).hasMinutes(1);
    }

    @Test
    void aBanOutlastsTheRefillAndRetriesDoNotExtendIt() {
        Policy api = policy("api", "1/s").banFor(60).add();
        admit(ANN, api);
        assertThat(admit(ANN, api).decision().retryAfter()).hasSeconds(60);

        time.advance(Duration.ofSeconds(59));
        assertThat(admit(ANN, api).decision().retryAfter()).hasSeconds(1);
        assertThat(admit(BOB, api)).isNull();

        time.advance(Duration.ofSeconds(1));
        assertThat(admit(ANN, api)).isNull();
    }

    @Test
    void parallelRequestsOverTwoPoliciesGetExactlyTheTighterLimit() {
        Policy wide = policy("wide", "1000/h").add();
        Policy tight = policy("tight", "100/h").key("global").add();

        long admitted = IntStream.range(0, 2000)
                .parallel()
                .filter(i -> admit(ANN, wide, tight) == null)
                .count();

        assertThat(admitted).isEqualTo(100);
        assertThat(remaining(wide, "ann")).isEqualTo(900);
    }
}
