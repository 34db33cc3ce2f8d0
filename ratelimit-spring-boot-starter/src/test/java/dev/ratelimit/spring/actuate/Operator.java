package dev.ratelimit.spring.actuate;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.spring.support.TestApp;
import java.net.URLEncoder;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;

/** Calls one instance's endpoint over HTTP. */
final class Operator {

    static final String EXPOSED = "management.endpoints.web.exposure.include=ratelimits";
    static final String WRITABLE = "management.endpoint.ratelimits.access=unrestricted";

    private final TestApp app;
    private final String[] headers;

    Operator(TestApp app, String... headers) {
        this.app = app;
        this.headers = headers;
    }

    record Answer(int status, String body) {

        Object at(String path) {
            return JsonPath.read(body, path);
        }
    }

    static String key(String key) {
        return "?key=" + URLEncoder.encode(key, UTF_8);
    }

    Answer get(String path) {
        return send(request(path));
    }

    Answer delete(String path) {
        return send(request(path).DELETE());
    }

    /** Posts JSON, written with single quotes. */
    Answer post(String path, String json) {
        return send(request(path)
                .header("Content-Type", "application/json")
                .POST(BodyPublishers.ofString(json.replace('\'', '"'))));
    }

    private HttpRequest.Builder request(String path) {
        return app.request("/actuator/ratelimits" + (path.isEmpty() ? "" : "/" + path), headers);
    }

    private static Answer send(HttpRequest.Builder request) {
        HttpResponse<String> response = TestApp.send(request);
        return new Answer(response.statusCode(), response.body());
    }
}
