package dev.ratelimit.spring.policy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.store.Store;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A store's hint changes how it is asked, and never the answer. So the inherited tests hold with hints too. */
class StoreHintsTest extends AdmissionTest {

    @Override
    Store store() {
        return memory;
    }

    @Test
    void anExpectedRefusalIsAskedFirstAndTheOthersOnlyGlancedAt() {
        Policy wide = policy("wide", "10/min").addOn(hinting(false));
        Policy tight = policy("tight", "1/min").addOn(hinting(true));
        tight.tryAcquire("ann");

        assertThat(admit(ANN, wide, tight).policy()).isEqualTo("tight");

        assertThat(remaining(wide, "ann")).isEqualTo(10);
        assertThat(calls).containsExactly("decide tight", "glance wide", "decide wide");
    }

    @Test
    void aShadowPolicyAheadOfAnExpectedRefusalStillStartsItsBan() {
        Policy shadow = policy("shadow", "1/min").banFor(3600).mode(Mode.SHADOW).add();
        Policy tight = policy("tight", "1/min").add();
        admit(ANN, shadow, tight);
        admit(ANN, shadow, tight);

        assertThat(shadow.inspect("ann", counts(shadow)).retryAfter()).hasHours(1);
    }

    @Test
    void aGroupIsPutOffUnlessItIsSetToBeRefused() {
        Policy wide = policy("wide", "10/min").add();
        Policy tight = policy("tight", "1/min").add();
        Admission open = request(ANN, wide, tight);

        assertThat(open.refuseOrPutOff()).isNull();
        assertThat(open.claims()).isEmpty();
        assertThat(admit(ANN, wide, tight)).isNull();

        assertThat(request(ANN, wide, tight).refuseOrPutOff().policy()).isEqualTo("tight");
        assertThat(remaining(wide, "ann")).isEqualTo(9);
    }

    @Test
    void aBanIsExpectedToRefuseAndAQueueWithRoomIsNot() {
        Policy banning = policy("banning", "1/s").banFor(60).add();
        Policy queue = policy("queue", "1/min").maxWait(60).add();
        admit(ANN, banning, queue);
        admit(ANN, banning);
        time.advance(Duration.ofSeconds(1));

        assertThat(request(ANN, banning).refuseOrPutOff().decision().retryAfter())
                .hasSeconds(59);
        assertThat(request(ANN, queue).refuseOrPutOff()).isNull();
    }

    @Test
    void aWrongHintChargesEachPolicyOnce() {
        Policy first = policy("first", "10/min").addOn(hinting(false));
        Policy second = policy("second", "10/min").addOn(hinting(true));

        assertThat(admit(ANN, first, second)).isNull();

        assertThat(List.of(first, second)).map(each -> remaining(each, "ann")).containsOnly(9L);
    }

    @Test
    void theFirstPolicyToRefuseInOrderStillStartsItsBanAndNoLaterOneDoes() {
        Policy before = policy("before", "1/min").banFor(3600).addOn(hinting(false));
        Policy hinted = policy("hinted", "1/min").addOn(hinting(true));
        Policy after = policy("after", "1/min").banFor(7200).addOn(hinting(false));
        admit(ANN, before, hinted, after);

        assertThat(admit(ANN, before, hinted, after).decision().retryAfter()).hasHours(1);
    }
}
