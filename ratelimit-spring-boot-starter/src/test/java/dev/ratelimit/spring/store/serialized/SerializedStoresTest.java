package dev.ratelimit.spring.store.serialized;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Applications.spend;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.support.Contexts.startupError;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Credit;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Spending;
import dev.ratelimit.spring.store.shared.Applications;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.store.shared.StoreKind;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** The stores that keep a key's state as bytes. */
@ParameterizedClass
@EnumSource(value = StoreKind.class, names = "REDIS", mode = EnumSource.Mode.EXCLUDE)
@ExtendWith(OutputCaptureExtension.class)
class SerializedStoresTest {

    private static final Limits TEN = limits("10/day");

    private final Instances instances = new Instances();
    private final StoreKind kind;
    private final StoreFixture fixture;

    SerializedStoresTest(StoreKind kind) {
        this.kind = kind;
        fixture = instances.own(kind.open());
    }

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    static Stream<Arguments> damage() {
        return Stream.of(
                Arguments.of("only 3 bytes", (UnaryOperator<byte[]>) bytes -> Arrays.copyOf(bytes, 3)),
                Arguments.of("checksum", (UnaryOperator<byte[]>) bytes -> Arrays.copyOf(bytes, bytes.length - 1)),
                Arguments.of("format 2", (UnaryOperator<byte[]>)
                        bytes -> ByteBuffer.wrap(bytes.clone()).put((byte) 2).array()));
    }

    @ParameterizedTest
    @MethodSource("damage")
    void aKeyThatCannotBeReadIsNamedWithTheCauseAndHarmsNoOther(
            String cause, UnaryOperator<byte[]> damage, CapturedOutput log) {
        Instance instance = instances.on(kind, fixture.address(), Instances.AMPLE);
        Keyspace keys = instance.open(options());
        take(keys, "damaged", TEN, 4);
        take(keys, "sound", TEN, 4);
        SerializedBackend backend = (SerializedBackend) instance.backend;
        String name = backend.names.policy(keys.options.policy()) + Fingerprint.of("damaged");
        backend.run(
                        Transaction.on(
                                name,
                                (stored, now) -> new Transaction.Outcome<>(
                                        List.of(new Transaction.Write(
                                                name,
                                                damage.apply(stored.get(name)),
                                                Duration.ofDays(1).toNanos())),
                                        true)),
                        () -> true)
                .join();

        List<Result> both = Calls.run(Stream.of("damaged", "sound")
                .map(key -> Calls.request(keys, key, Acquire.Intent.TAKE, TEN, 1, 0))
                .toArray(Acquire[]::new));

        assertThat(both).map(result -> result.decision().remaining()).containsExactly(9L, 5L);
        assertThat(remaining(keys, "damaged", TEN)).isEqualTo(9);
        assertThat(instance.status.failures()).isZero();
        assertThat(log.getAll().lines().filter(line -> line.contains("could not be read")))
                .singleElement()
                .asString()
                .contains(name, cause);
    }

    @Test
    void slidingWindowsOfMoreThanTenThousandPermitsInAllStopStartup() {
        String limit = "ratelimit.policies.api.limit=";

        Applications.on(fixture)
                .withPropertyValues(limit + "9000/day sliding-window, 1001/h sliding-window")
                .run(context -> assertThat(startupError(context)).contains("api", "10000", "10001", "sliding-counter"));
        Applications.on(fixture)
                .withPropertyValues(limit + "10000/day sliding-window, 1000000/day sliding-counter")
                .run(context -> assertThat(spend(context, "ann")).isEqualTo(9999));
    }

    @Test
    void theLargestSlidingWindowIsKeptWhole() {
        Limits limits = limits("10000/300d sliding-window");
        Keyspace keys = instances.on(kind, fixture.address(), Instances.AMPLE).open(options());
        long now = TimeSource.system().epochNanos();
        long gap = Duration.ofMinutes(40).toNanos();
        List<Spending.Entry> log = IntStream.range(0, 9999)
                .mapToObj(i -> new Spending.Entry(0, now - (9999 - i) * gap, 1))
                .toList();
        Call.of(Change.Charge.of(keys, keys.id("key"), new Spending(limits, log, 0, 0, Credit.NONE, true), 0, null))
                .await();

        assertThat(allows(keys, "key", limits)).isTrue();
        assertThat(take(keys, "key", limits, 5000).decision().retryAfter())
                .isCloseTo(Duration.ofDays(300).minusNanos(5000 * gap), Duration.ofMinutes(1));
    }
}
