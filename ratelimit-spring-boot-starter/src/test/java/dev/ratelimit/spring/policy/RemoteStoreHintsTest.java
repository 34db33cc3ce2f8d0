package dev.ratelimit.spring.policy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Store;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A remote store's hint changes how it is asked, and never the answer. */
class RemoteStoreHintsTest extends DecisionPath {

    private final List<String> calls = new ArrayList<>();

    /** The memory store, but for the hint and a record of how it is asked. */
    private Store hinting(boolean expectsRefusal) {
        return terms -> {
            Budgets real = memory.open(terms);
            return (Budgets) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {Budgets.class}, (proxy, method, arguments) -> {
                        if (method.getName().matches("decide|glance")) {
                            calls.add(method.getName() + " " + terms.policy());
                        }
                        return method.getName().equals("expectsRefusal")
                                ? expectsRefusal
                                : method.invoke(real, arguments);
                    });
        };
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
