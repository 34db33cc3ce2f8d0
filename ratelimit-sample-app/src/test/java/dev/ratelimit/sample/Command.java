package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/** A program that a test runs in a folder of its own, where its output is kept. */
final class Command implements AutoCloseable {

    private final Path log;
    private final Process process;

    Command(Path folder, Object... words) throws IOException {
        log = Files.createTempFile(folder, "output", ".log");
        process = new ProcessBuilder(Arrays.stream(words).map(String::valueOf).toList())
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
    }

    /** Runs a program that has to succeed, and returns what it printed. */
    static String run(Path folder, Object... words) throws IOException, InterruptedException {
        try (Command command = new Command(folder, words)) {
            boolean succeeded = command.process.waitFor(5, TimeUnit.MINUTES) && command.process.exitValue() == 0;
            String output = Files.readString(command.log);
            assertThat(succeeded)
                    .withFailMessage("%s failed:%n%s", words[0], output)
                    .isTrue();
            return output;
        }
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }
}
