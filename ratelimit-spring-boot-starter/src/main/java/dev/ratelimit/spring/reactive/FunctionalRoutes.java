package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.Destination;
import dev.ratelimit.spring.http.RouteCollector;
import dev.ratelimit.spring.http.RouteConditions;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.springframework.core.io.Resource;
import org.springframework.web.reactive.function.server.HandlerFunction;
import org.springframework.web.reactive.function.server.RequestPredicate;
import org.springframework.web.reactive.function.server.RequestPredicates;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerRequest;
import reactor.core.publisher.Mono;

/** Lists what WebFlux's functional routes answer. */
final class FunctionalRoutes extends RouteCollector<RequestPredicate> implements RouterFunctions.Visitor {

    FunctionalRoutes(String prefix, List<Destination> destinations) {
        super(prefix, destinations);
    }

    @Override
    protected RouteConditions conditionsOf(RequestPredicate predicate) {
        Conditions conditions = new Conditions();
        predicate.accept(conditions);
        return conditions;
    }

    @Override
    public void startNested(RequestPredicate predicate) {
        enter(predicate);
    }

    @Override
    public void endNested(RequestPredicate predicate) {
        leave();
    }

    @Override
    public void route(RequestPredicate predicate, HandlerFunction<?> handler) {
        addRoute(predicate);
    }

    @Override
    public void resources(Function<ServerRequest, Mono<Resource>> lookup) {
        addAnything();
    }

    @Override
    public void unknown(RouterFunction<?> routes) {
        addAnything();
    }

    @Override
    public void attributes(Map<String, Object> attributes) {}

    @SuppressWarnings({"deprecation", "removal"})
    private static final class Conditions extends RouteConditions implements RequestPredicates.Visitor {

        @Override
        public void unknown(RequestPredicate predicate) {}
    }
}
