package dev.ratelimit.spring.actuate;

import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvoker;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvokerAdvisor;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameter;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameters;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;

/**
 * Refuses a write to the endpoint that has an unknown or repeated field. The actuator would drop it, and a limit meant
 * for a misspelt {@code tier} would then change for everybody.
 */
final class StrictWrites implements OperationInvokerAdvisor {

    /** Never the parser's own message, which quotes the body and so perhaps a key. */
    static final String UNREADABLE_BODY = "{\"error\":\"The body must be a JSON object whose values are strings. "
            + "Put several limits in one string, with commas between them.\"}";

    /**
     * The field in which {@link ReactiveWrites} repeats the path's variable, as no thread knows a WebFlux request. A
     * client that knew its name could replace it too.
     */
    static final String SELECTOR_IN_PATH = UUID.randomUUID().toString();

    /** Spelt out, as Spring MVC is optional. */
    private static final String PATH_VARIABLES = "org.springframework.web.servlet.HandlerMapping.uriTemplateVariables";

    @Override
    public OperationInvoker apply(
            EndpointId endpoint, OperationType type, OperationParameters parameters, OperationInvoker invoker) {
        if (type == OperationType.READ || !endpoint.equals(RateLimitsEndpoint.ENDPOINT_ID)) {
            return invoker;
        }
        List<String> known = parameters.stream()
                .filter(parameter -> parameter.getType() == String.class)
                .map(OperationParameter::getName)
                .filter(name -> !name.equals(RateLimitsEndpoint.SELECTOR))
                .toList();
        return context -> {
            String fault = fault(context.getArguments(), known);
            return fault == null
                    ? invoker.invoke(context)
                    : RateLimitsEndpoint.refuse(WebEndpointResponse.STATUS_BAD_REQUEST, fault);
        };
    }

    private static @Nullable String fault(Map<String, Object> arguments, List<String> known) {
        for (Map.Entry<String, Object> argument : arguments.entrySet()) {
            String name = argument.getKey();
            if (!known.contains(name) && !name.equals("_csrf") && !isFromPath(argument, arguments)) {
                // A key that was pasted without "key=" arrives as a name, and must not be repeated.
                return "There is no " + (name.matches("[A-Za-z]{1,12}") ? "field '" + name + "'" : "such field")
                        + ". Use " + known + ".";
            }
            if (argument.getValue() instanceof List) {
                return "The field '" + name + "' is given more than once.";
            }
        }
        return null;
    }

    /** The actuator lets a field replace the path's variable, which would get round access rules that go by path. */
    private static boolean isFromPath(Map.Entry<String, Object> argument, Map<String, Object> arguments) {
        RequestAttributes request = RequestContextHolder.getRequestAttributes();
        if (request != null
                && request.getAttribute(PATH_VARIABLES, RequestAttributes.SCOPE_REQUEST) instanceof Map<?, ?> path) {
            return path.entrySet().contains(argument);
        }
        Object inPath = arguments.get(SELECTOR_IN_PATH);
        return argument.getKey().equals(RateLimitsEndpoint.SELECTOR)
                ? inPath == null || inPath.equals(argument.getValue())
                : argument.getKey().equals(SELECTOR_IN_PATH);
    }
}
