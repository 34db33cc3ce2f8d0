package dev.ratelimit.sample;

import java.util.stream.Stream;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.client.RestClient;

/** An instance of the sample in the tests' own JVM, on a free port. */
record RunningSample(ConfigurableApplicationContext context) implements AutoCloseable {

    static RunningSample start(String... properties) {
        return new RunningSample(SpringApplication.run(
                BookshopApplication.class,
                Stream.concat(Stream.of("server.port=0"), Stream.of(properties))
                        .map(property -> "--" + property)
                        .toArray(String[]::new)));
    }

    RestClient client() {
        return RestClient.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port"));
    }

    String get(String path) {
        return client().get().uri(path).retrieve().requiredBody(String.class);
    }

    int status(String path) {
        return client().get()
                .uri(path)
                .exchange((request, response) -> response.getStatusCode().value());
    }

    @Override
    public void close() {
        context.close();
    }
}
