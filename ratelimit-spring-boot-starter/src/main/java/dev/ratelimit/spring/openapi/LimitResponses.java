package dev.ratelimit.spring.openapi;

import dev.ratelimit.spring.engine.HeaderStyle;
import dev.ratelimit.spring.http.QuotaHeaders;
import io.swagger.v3.oas.models.Components;
import io.swagger.v3.oas.models.OpenAPI;
import io.swagger.v3.oas.models.Operation;
import io.swagger.v3.oas.models.headers.Header;
import io.swagger.v3.oas.models.media.ArraySchema;
import io.swagger.v3.oas.models.media.Content;
import io.swagger.v3.oas.models.media.IntegerSchema;
import io.swagger.v3.oas.models.media.MediaType;
import io.swagger.v3.oas.models.media.ObjectSchema;
import io.swagger.v3.oas.models.media.Schema;
import io.swagger.v3.oas.models.media.StringSchema;
import io.swagger.v3.oas.models.responses.ApiResponse;
import io.swagger.v3.oas.models.responses.ApiResponses;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.springframework.beans.BeanUtils;
import org.springframework.http.HttpHeaders;

/** Adds the 429 and the quota headers to one document's operations. What the application has written there stays. */
final class LimitResponses {

    private static final String REFUSED = "429";
    private static final String PROBLEM = "RateLimitProblem";

    private record Field(String name, boolean isNumber, String meaning) {}

    private static final Field RETRY_AFTER = new Field(
            HttpHeaders.RETRY_AFTER, true, "Seconds to wait before trying again. Absent if waiting will not help.");

    private static final List<Field> IETF = List.of(
            new Field(QuotaHeaders.POLICY, false, "Each limit that applies: `q` permits in `w` seconds."),
            new Field(
                    QuotaHeaders.STATE,
                    false,
                    "Each limit's state: `a` permits are available, and all are in `w` seconds. With `a=0`, `w` is the wait for the next."));

    private static final List<Field> LEGACY = List.of(
            new Field(QuotaHeaders.LIMIT, true, "The permits of the limit that has the fewest left."),
            new Field(QuotaHeaders.REMAINING, true, "The permits that are left of that limit."),
            new Field(QuotaHeaders.RESET, true, "When that limit's allowance is whole again, in epoch seconds."));

    private final OpenAPI document;
    private final boolean sendsProblem;

    LimitResponses(OpenAPI document, boolean sendsProblem) {
        this.document = document;
        this.sendsProblem = sendsProblem;
    }

    void addTo(Operation operation, List<PublicPolicy> policies) {
        List<Field> quotas = new ArrayList<>();
        if (policies.stream().anyMatch(policy -> policy.headers().contains(HeaderStyle.IETF))) {
            quotas.addAll(IETF);
        }
        if (policies.stream().anyMatch(policy -> policy.headers().contains(HeaderStyle.LEGACY))) {
            quotas.addAll(LEGACY);
        }
        ApiResponses own = Objects.requireNonNullElseGet(operation.getResponses(), ApiResponses::new);
        ApiResponses responses = new ApiResponses().extensions(own.getExtensions());
        responses.putAll(own);
        responses.put(
                REFUSED, with(List.of(RETRY_AFTER), Objects.requireNonNullElseGet(own.get(REFUSED), this::refusal)));
        responses.replaceAll((status, response) -> with(quotas, response));
        operation.setResponses(responses);
    }

    /** Returns a copy, since other operations may share the response. One that is a reference can take no headers. */
    private ApiResponse with(List<Field> fields, ApiResponse response) {
        if (fields.isEmpty() || response.get$ref() != null) {
            return response;
        }
        Map<String, Header> headers = new LinkedHashMap<>(Objects.requireNonNullElse(response.getHeaders(), Map.of()));
        for (Field field : fields) {
            if (headers.keySet().stream().noneMatch(field.name::equalsIgnoreCase)) {
                headers.put(field.name, reference(field));
            }
        }
        ApiResponse copy = new ApiResponse();
        BeanUtils.copyProperties(response, copy);
        return copy.headers(headers);
    }

    private Header reference(Field field) {
        Map<String, Header> known = components().getHeaders();
        if (known == null || !known.containsKey(field.name)) {
            Schema<?> type = field.isNumber ? new IntegerSchema().format("int64") : new StringSchema();
            components()
                    .addHeaders(
                            field.name, new Header().description(field.meaning).schema(type));
        }
        return new Header().$ref("#/components/headers/" + field.name);
    }

    private ApiResponse refusal() {
        ApiResponse response = new ApiResponse().description("Too Many Requests");
        if (!sendsProblem) {
            return response;
        }
        Map<String, ?> known = components().getSchemas();
        if (known == null || !known.containsKey(PROBLEM)) {
            components().addSchemas(PROBLEM, problem());
        }
        MediaType body = new MediaType().schema(new Schema<>().$ref(Components.COMPONENTS_SCHEMAS_REF + PROBLEM));
        return response.content(new Content().addMediaType("application/problem+json", body));
    }

    private static Schema<?> problem() {
        return new ObjectSchema()
                .description("Why a request was refused, as in RFC 9457.")
                .addProperty("type", new StringSchema().format("uri"))
                .addProperty("title", new StringSchema())
                .addProperty("status", new IntegerSchema())
                .addProperty("detail", new StringSchema())
                .addProperty("violated-policies", new ArraySchema().items(new StringSchema()));
    }

    private Components components() {
        if (document.getComponents() == null) {
            document.setComponents(new Components());
        }
        return document.getComponents();
    }
}
