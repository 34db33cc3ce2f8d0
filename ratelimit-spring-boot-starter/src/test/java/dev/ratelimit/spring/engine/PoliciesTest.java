package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

class PoliciesTest extends DecisionPath {

    private static Tier paid() {
        return new Tier("paid", limits("9/min"), Set.of("ann"), Addresses.of(List.of("192.0.2.0/24")), List.of());
    }

    @Test
    void namesThatDifferInCaseOrDashesAreOne() {
        Policy api = policy("my-api", "1/s").add();

        assertThat(List.of("my-api", "MY_API")).map(policies::get).containsOnly(api);
        assertThatIllegalArgumentException().isThrownBy(policy("MyApi", "1/s")::add);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> policies.get("other"))
                .withMessageContaining("[my-api]");
    }

    @Test
    void aListenerHearsOfPresentAndFuturePolicies() {
        List<Policy> heard = new ArrayList<>();
        Policy present = policy("present", "1/s").add();

        policies.onEach(heard::add);
        Policy future = policy("future", "1/s").add();

        assertThat(heard).containsExactly(present, future);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void eachActivePolicyIsLoggedWithItsTiersAndMode(CapturedOutput output) {
        policy("trial", "1/s")
                .key("header:X-Key")
                .tier(paid())
                .mode(Mode.SHADOW)
                .add();
        policy("idle", "1/s").mode(Mode.OFF).add();

        assertThat(output)
                .contains(
                        "'trial': 1/s by header:X-Key, for annotations and code; paid 9/min for 1 key and listed addresses; mode shadow")
                .doesNotContain("'idle'");
    }

    @Test
    void aCallerOutsideAnyRequestIsOneNamelessClient() {
        Caller nobody = new Caller() {};
        Policy byUser = policy("user", "1/min").add();
        Policy byHeader = policy("header", "1/min").key("header:X-Key").add();

        admit(nobody, byUser, byHeader);

        assertThat(List.of(byUser, byHeader))
                .map(each -> remaining(each, "ip=none"))
                .containsOnly(0L);
        assertThat(nobody.request()).isNull();
        assertThat(nobody.rejectsCredentials(new Exception())).isFalse();
    }

    @ParameterizedTest
    @CsvSource({"ip, paid", "user, default"})
    void onlyAnAddressKeyIsReadAsAnAddress(String key, String tier) {
        assertThat(policy("api", "1/min")
                        .key(key)
                        .tier(paid())
                        .add()
                        .tierOf("192.0.2.1")
                        .name())
                .isEqualTo(tier);
    }

    @ParameterizedTest
    @CsvSource({"user, bob, false", "header:X-Key, sk-1, true", "header:X-Key, ip=192.0.2.1, false"})
    void aRefusedKeyIsASecretIfItsClientChoseIt(String part, String key, boolean secret) {
        Policy api = policy("api", "0/s").key(part).add();

        api.limiter().tryAcquire(key);

        assertThat(api.keys().mostRefused(10)).map(RefusedKeys.Entry::secret).containsExactly(secret);
    }

    @Test
    void aKeyIsFoundAsTypedOrByFingerprintWhetherRefusedListedOrOnlyHeld() {
        Policy api = policy("api", "1/min").key("param:user").tier(paid()).add();
        List.of("bob", "bob", "cy").forEach(api.limiter()::tryAcquire);

        assertThat(List.of(" BOB ", Fingerprint.of("bob"), Fingerprint.of("ann"), Fingerprint.of("cy"), "Dee"))
                .map(api.keys()::identify)
                .map(entry -> entry.key() + " " + entry.tier().name() + " " + entry.rejected())
                .containsExactly("bob default 1", "bob default 1", "ann paid 0", "cy default 0", "dee default 0");
    }

    @Test
    void startingOverForgetsUsageCountsAndLiveChanges() {
        Policy api = policy("api", "5/min").add();
        api.limiter().tryAcquire("ann", 2);
        api.change(counts(api), limits("50/min"));
        api.change(Mode.OFF);

        api.startOver();

        assertThat(remaining(api, "ann")).isEqualTo(5);
        assertThat(counts(api).allowed()).isZero();
    }

    @Test
    void aLiveChangeLetsAKeyBeAnnouncedAgain() {
        Policy api = policy("api", "0/s").add();
        api.limiter().tryAcquire("ann");
        api.change(Mode.ENFORCE);
        api.limiter().tryAcquire("ann");
        api.change(counts(api), limits("0/min"));

        assertThat(api.limiter().tryAcquire("ann")).isFalse();
        assertThat(api.limiter().tryAcquire("ann", 0)).isFalse();
        assertThat(events).hasSize(3);
    }

    @ParameterizedTest
    @CsvSource({"ENFORCE, 1, 0", "SHADOW, 0, 1"})
    void aStoreThatIsDownIsCountedButBlamesNoKey(Mode mode, long rejected, long shadowed) {
        Policy api = policy("api", "1/s").mode(mode).addOn(new DownStore());

        var refusal = admit(ANN, api);

        assertThat(refusal != null && refusal.storeUnavailable()).isEqualTo(mode == Mode.ENFORCE);
        assertThat(counts(api)).extracting(Tier::rejected, Tier::shadowed).containsExactly(rejected, shadowed);
        assertThat(api.limiter().tryAcquire("ann")).isEqualTo(mode == Mode.SHADOW);
        assertThat(api.limiter().decide("ann", 1).storeUnavailable()).isEqualTo(mode == Mode.ENFORCE);
        assertThat(api.keys().mostRefused(10)).isEmpty();
        assertThat(events).isEmpty();
    }

    /** A shared store that is out of reach, under {@code on-store-failure: deny}. */
    private final class DownStore implements Store {

        @Override
        public String type() {
            return "redis";
        }

        @Override
        public Keyspace open(StoreOptions options) {
            return new Keyspace(this, options, time) {
                @Override
                public String id(String key) {
                    return key;
                }

                @Override
                public void requireRoomFor(Limits limits) {}

                @Override
                protected long clockOffset() {
                    return 0;
                }

                @Override
                protected long windowOffset() {
                    return 0;
                }

                @Override
                public void resetAll() {}

                @Override
                public long keys() {
                    return 0;
                }

                @Override
                public long evictions() {
                    return 0;
                }
            };
        }

        @Override
        public CompletableFuture<List<Result>> execute(Call call) {
            Decision denial = new Decision(false, time.epochNanos(), Result.NOMINAL_WAIT, List.of(), true);
            return CompletableFuture.completedFuture(call.acquires().stream()
                    .map(each -> Result.of(each, denial))
                    .toList());
        }
    }
}
