package dev.ratelimit.spring.store.memcached;

import com.spotify.folsom.GetResult;
import com.spotify.folsom.MemcacheClient;
import com.spotify.folsom.MemcacheClientBuilder;
import com.spotify.folsom.MemcacheStatus;
import com.spotify.folsom.reconnect.AbstractReconnectionListener;
import dev.ratelimit.spring.store.serialized.Transaction;
import dev.ratelimit.spring.store.shared.NotRunException;
import dev.ratelimit.spring.support.LogOnce;
import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.util.Assert;

/**
 * One server, which runs a transaction on one record as {@code gets} and then {@code cas} or {@code add}.
 *
 * <p>Memcached cannot list keys, so a policy's keys are deleted by giving the policy a new generation. Each value starts
 * with the generation that it was written in, and is void in any other.
 */
final class Server implements AutoCloseable {

    /** Memcached counts whole seconds, and may be up to one behind. */
    private static final long EXPIRY_MARGIN = 2;

    /** A longer life travels as a date, which the server reads by its own clock. */
    private static final long LONGEST_RELATIVE_LIFE = TimeUnit.DAYS.toSeconds(29);

    private static final long DATE_MARGIN = TimeUnit.DAYS.toSeconds(2);

    /** So many lost swaps are retried even after the timeout, which a pause of this instance may have used up. */
    private static final int SURE_ATTEMPTS = 16;

    private static final long FIRST_PAUSE_MILLIS = 10;
    private static final long LONGEST_PAUSE_MILLIS = 200;

    final Address address;

    private final MemcacheClient<byte[]> client;
    private final Duration timeout;
    private final LongSupplier clock;
    private final LogOnce turnedAway = new LogOnce();
    private final Set<CompletableFuture<?>> awaited = ConcurrentHashMap.newKeySet();

    Server(Address address, Duration timeout, LongSupplier clock) {
        this.address = address;
        this.timeout = timeout;
        this.clock = clock;
        // A client for each server, as one for all would move a dead server's keys, which start anew elsewhere.
        this.client = MemcacheClientBuilder.newByteArrayClient()
                .withAddress(address.host(), address.port())
                .withRetry(false)
                .withReplyExecutor(null)
                .withMaxOutstandingRequests(Integer.MAX_VALUE / 2)
                // An answer that comes a little after the timeout still tells what has become of its calls.
                .withConnectionTimeoutMillis(timeout.plusSeconds(3).toMillis())
                .withBackoff(attempt -> Math.min(FIRST_PAUSE_MILLIS * (attempt + 1L), LONGEST_PAUSE_MILLIS))
                .withReconnectionListener(new AbstractReconnectionListener() {
                    @Override
                    public void connectionFailure(Throwable cause) {
                        awaited.forEach(connection -> connection.completeExceptionally(cause));
                    }
                })
                .connectAscii();
    }

    /** Completes when there is a connection. Fails with the client's next attempt to make one, or after a time. */
    @SuppressWarnings("CollectionUndefinedEquality") // Each future stands for itself.
    CompletableFuture<?> connected(Duration limit) {
        // A copy, as the client only forgets a future that it has completed itself.
        CompletableFuture<?> connection =
                client.connectFuture().toCompletableFuture().copy();
        awaited.add(connection);
        return connection
                .orTimeout(limit.toNanos(), TimeUnit.NANOSECONDS)
                .whenComplete((done, error) -> awaited.remove(connection))
                .exceptionallyCompose(error -> CompletableFuture.failedFuture(new ConnectException(
                        "No connection to " + address + ": " + NestedExceptionUtils.getMostSpecificCause(error))));
    }

    <T> CompletableFuture<T> run(Transaction<T> transaction, BooleanSupplier again) {
        return attempt(transaction, again, 1, System.nanoTime() + timeout.toNanos());
    }

    private <T> CompletableFuture<T> attempt(
            Transaction<T> transaction, BooleanSupplier again, int number, long deadline) {
        String name = transaction.names().first();
        return read(name).thenCompose(found -> {
            GetResult<byte[]> item = found.get(0);
            byte[] generation = generationOf(found.get(1), item);
            byte[] stored = item == null ? null : contentIn(generation, item.getValue());
            var outcome = transaction.run(stored == null ? Map.of() : Map.of(name, stored), clock.getAsLong());
            if (outcome.writes().isEmpty()) {
                return CompletableFuture.completedFuture(outcome.answer());
            }
            if (!again.getAsBoolean()) {
                throw NotRunException.outage();
            }
            return swap(item, generation, outcome.writes().get(0)).thenCompose(status -> switch (status) {
                case OK -> CompletableFuture.completedFuture(outcome.answer());
                case VALUE_TOO_LARGE -> throw turnAway(name, "its state is larger than the server's largest item (-I)");
                case KEY_EXISTS, KEY_NOT_FOUND, ITEM_NOT_STORED -> {
                    if (number >= SURE_ATTEMPTS && System.nanoTime() - deadline > 0) {
                        throw turnAway(name, "other instances kept changing it. Give its policy a lease");
                    }
                    yield attempt(transaction, again, number + 1, deadline);
                }
                default -> throw NotRunException.outage(new IOException("Memcached answered " + status));
            });
        });
    }

    /** Returns a record and its policy's generation, each of which may be null. */
    private CompletableFuture<List<GetResult<byte[]>>> read(String name) {
        List<String> both = List.of(name, generationName(name.substring(0, name.lastIndexOf(':') + 1)));
        var found = client.isConnected()
                ? client.casGet(both).toCompletableFuture()
                : connected(timeout).thenCompose(done -> client.casGet(both));
        return found.exceptionally(error -> {
            throw NotRunException.outage(error);
        });
    }

    private static String generationName(String policy) {
        return policy + "generation";
    }

    /** If the generation was never set or has been evicted, whatever is stored counts. */
    private static byte[] generationOf(@Nullable GetResult<byte[]> generation, @Nullable GetResult<byte[]> item) {
        GetResult<byte[]> source = generation != null ? generation : item;
        return Arrays.copyOf(source == null ? new byte[0] : source.getValue(), Long.BYTES);
    }

    private static byte @Nullable [] contentIn(byte[] generation, byte[] value) {
        if (value.length < Long.BYTES) {
            return value;
        }
        return Arrays.equals(generation, 0, Long.BYTES, value, 0, Long.BYTES)
                ? Arrays.copyOfRange(value, Long.BYTES, value.length)
                : null;
    }

    private CompletionStage<MemcacheStatus> swap(
            @Nullable GetResult<byte[]> item, byte[] generation, Transaction.Write write) {
        byte[] value = Arrays.copyOf(generation, Long.BYTES + write.bytes().length);
        System.arraycopy(write.bytes(), 0, value, Long.BYTES, write.bytes().length);
        long seconds = TimeUnit.NANOSECONDS.toSeconds(write.life()) + EXPIRY_MARGIN;
        int life = (int) Math.min(Integer.MAX_VALUE, seconds + (seconds > LONGEST_RELATIVE_LIFE ? DATE_MARGIN : 0));
        return item == null
                ? client.add(write.name(), value, life)
                : client.set(write.name(), value, life, item.getCas());
    }

    private NotRunException turnAway(String name, String cause) {
        turnedAway.log(
                "A call for the rate limit key " + name + " in Memcached followed on-store-failure, because " + cause,
                null);
        return NotRunException.ofOneKey(null);
    }

    /** Makes void all keys whose names are a text and a fingerprint. */
    CompletableFuture<?> startGeneration(String policy) {
        byte[] generation = new byte[Long.BYTES];
        ThreadLocalRandom.current().nextBytes(generation);
        return client.set(generationName(policy), generation, 0)
                .thenAccept(status -> Assert.state(status == MemcacheStatus.OK, () -> "Memcached answered " + status))
                .toCompletableFuture();
    }

    CompletableFuture<Long> evictedKeys() {
        return client.getStats("")
                .thenApply(byServer -> byServer.values().stream()
                        .mapToLong(stats -> Long.parseLong(stats.getStats().getOrDefault("evictions", "0")))
                        .sum())
                .toCompletableFuture();
    }

    @Override
    public void close() {
        client.shutdown();
    }
}
