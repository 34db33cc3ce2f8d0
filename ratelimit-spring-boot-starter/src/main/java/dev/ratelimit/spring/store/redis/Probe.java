package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.models.partitions.ClusterPartitionParser;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;

/** Finds out whether a new connection can serve the store, and what kind of Redis it leads to. All of it blocks. */
final class Probe {

    /** It writes, because a demoted primary and a full one both answer PING. */
    private static final Script COMMANDS = new Script(Script.read("probe"), ScriptOutputType.VALUE);

    private static final Script NOTHING = new Script("return nil", ScriptOutputType.VALUE);

    private final KeyNames names;
    private final Script script;
    private final ScriptCodec codec;

    Probe(KeyNames names, Script script, ScriptCodec codec) {
        this.names = names;
        this.script = script;
        this.codec = codec;
    }

    /** Returns whether one address stands for several shards, as it does at many managed services. */
    boolean isSharded(Link link, Duration limit) {
        byte[][] inTwoSlots = {keyBeside("a"), keyBeside("b")};
        try {
            await(NOTHING.run(link.commands(), inTwoSlots, () -> true), limit);
            return false;
        } catch (CompletionException e) {
            if (Errors.isSharded(e)) {
                return true;
            }
            throw e;
        }
    }

    /** Returns whether clients have to go to each node themselves. A proxy names one node, or lacks the command. */
    boolean hasSeveralNodes(Link link, Duration limit) {
        try {
            return ClusterPartitionParser.parse(await(link.commands().clusterNodes(), limit)).stream()
                            .filter(node -> !node.getSlots().isEmpty())
                            .count()
                    > 1;
        } catch (CompletionException e) {
            if (e.getCause() instanceof RedisCommandExecutionException) {
                return false;
            }
            throw e;
        }
    }

    /** Runs each command that the store needs beside a key, and then the store's own script within {@code limit}. */
    void run(Link link, String key, Duration connectTimeout, Duration limit) {
        byte[][] beside = {keyBeside(key)};
        await(COMMANDS.run(link.commands(), beside, () -> true), connectTimeout);
        // The first run also pays for loading classes and the script.
        for (Duration allowed : List.of(connectTimeout, limit)) {
            ScriptCodec.Batch empty = codec.encode(List.of(), names);
            byte[] reply = await(script.run(link.commands(), beside, () -> true, empty.arguments()), allowed);
            codec.decode(List.of(), empty, reply);
        }
    }

    private byte[] keyBeside(String key) {
        return names.probeBeside(key).getBytes(UTF_8);
    }

    private static <T> T await(CompletionStage<T> reply, Duration limit) {
        return reply.thenApply(Function.identity())
                .toCompletableFuture()
                .orTimeout(limit.toNanos(), NANOSECONDS)
                .join();
    }
}
