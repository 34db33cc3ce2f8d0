package dev.ratelimit.spring.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A real PostgreSQL on loopback. */
public final class PostgresServer extends DatabaseServer {

    /** PostgreSQL refuses to run as root. */
    private static final String STAND_IN = "nobody";

    private final Path programs;
    private final String data = folder.resolve("data").toString();

    private PostgresServer(Path programs) {
        super("postgres");
        this.programs = programs;
        try {
            Path password = Files.writeString(folder.resolve("password"), PASSWORD);
            if (isRoot()) {
                var owner =
                        folder.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName(STAND_IN);
                Files.setOwner(folder, owner);
                Files.setOwner(password, owner);
            }
            String output = run(line(
                    "initdb",
                    "-D",
                    data,
                    "-U",
                    USER,
                    "--pwfile=" + password,
                    "-A",
                    "password",
                    "-E",
                    "UTF8",
                    "-N",
                    "--no-locale"));
            assertThat(output).contains("Success");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        launch();
    }

    public static DatabaseServer shared() {
        return shared(PostgresServer.class, () -> new PostgresServer(programs()));
    }

    /** Debian keeps the server's programs off the PATH, in a folder for each version. */
    private static Path programs() {
        File[] versions = new File("/usr/lib/postgresql").listFiles();
        String[] folders = Stream.ofNullable(versions)
                .flatMap(Stream::of)
                .map(each -> each + "/bin")
                .toArray(String[]::new);
        return Programs.require("initdb", folders).getParent();
    }

    private List<String> line(String program, String... arguments) {
        List<String> line = new ArrayList<>();
        if (isRoot()) {
            line.addAll(List.of(
                    Programs.require("setpriv").toString(), "--reuid=" + STAND_IN, "--regid=65534", "--clear-groups"));
        }
        line.add(programs.resolve(program).toString());
        line.addAll(List.of(arguments));
        return line;
    }

    /** A killed server loses nothing that it has handed to the system, so these tests need not wait for the disk. */
    @Override
    List<String> command() {
        return line(
                "postgres",
                "-D",
                data,
                "-h",
                "127.0.0.1",
                "-p",
                String.valueOf(port()),
                "-k",
                "",
                "-F",
                "--shared_buffers=16MB",
                "--dynamic_shared_memory_type=mmap",
                "--max_connections=200");
    }

    @Override
    boolean isReady(String log) {
        return log.contains("ready to accept connections");
    }

    @Override
    String create(String schema) {
        String url = "jdbc:postgresql://127.0.0.1:" + port() + "/postgres?sslmode=disable";
        new JdbcTemplate(new DriverManagerDataSource(url, USER, PASSWORD)).execute("CREATE SCHEMA " + schema);
        return url + "&currentSchema=" + schema;
    }
}
