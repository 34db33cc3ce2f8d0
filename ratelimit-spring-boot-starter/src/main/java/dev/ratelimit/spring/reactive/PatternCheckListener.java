package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Destination;
import dev.ratelimit.spring.http.PatternCheck;
import dev.ratelimit.spring.http.StaticFiles;
import dev.ratelimit.spring.reactive.security.WebSecurityChains;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.support.RouterFunctionMapping;
import org.springframework.web.reactive.handler.AbstractUrlHandlerMapping;
import org.springframework.web.reactive.resource.ResourceWebHandler;
import org.springframework.web.reactive.result.method.RequestMappingInfo;
import org.springframework.web.reactive.result.method.RequestMappingInfoHandlerMapping;
import org.springframework.web.util.pattern.PathPatternParser;

/**
 * Gathers what a WebFlux application answers, and has the patterns checked against it. A mapping that cannot be read,
 * such as a gateway's, may answer anything. The management port's context starts inside the application's.
 */
final class PatternCheckListener implements ApplicationListener<ContextRefreshedEvent> {

    private final ApplicationContext application;
    private final Policies policies;
    private final @Nullable WebSecurityChains security;
    private final List<Destination> destinations = new ArrayList<>();
    private final List<StaticFiles> files = new ArrayList<>();
    private boolean checked;

    PatternCheckListener(ApplicationContext application, Policies policies, @Nullable WebSecurityChains security) {
        this.application = application;
        this.policies = policies;
        this.security = security;
    }

    @Override
    public synchronized void onApplicationEvent(ContextRefreshedEvent event) {
        if (checked) {
            return;
        }
        event.getApplicationContext()
                .getBeansOfType(HandlerMapping.class)
                .values()
                .forEach(this::addMapping);
        if (event.getApplicationContext().equals(application)) {
            checked = true;
            // A test without a server may hold only some of the controllers.
            if (application.getEnvironment().containsProperty("local.server.port")) {
                check();
            }
            destinations.clear();
            files.clear();
        }
    }

    private void check() {
        if (security != null) {
            destinations.addAll(security.destinations());
        }
        String contextPath = RequestPaths.basePath(application);
        PathPatternParser parser = ReactiveConfiguration.parserOf(application);
        policies.all().forEach(new PatternCheck(destinations, files, parser, contextPath, "")::check);
    }

    private void addMapping(HandlerMapping mapping) {
        if (mapping instanceof RequestMappingInfoHandlerMapping annotated) {
            annotated.getHandlerMethods().keySet().forEach(this::addHandler);
        } else if (mapping instanceof AbstractUrlHandlerMapping byUrl) {
            byUrl.getHandlerMap().forEach((pattern, handler) -> addUrl(pattern.getPatternString(), handler));
        } else if (mapping instanceof RouterFunctionMapping functional) {
            RouterFunction<?> routes = functional.getRouterFunction();
            if (routes != null) {
                routes.accept(new FunctionalRoutes("", destinations));
            }
        } else {
            destinations.add(Destination.of("/**"));
        }
    }

    private void addHandler(RequestMappingInfo handler) {
        Set<String> methods = handler.getMethodsCondition().getMethods().stream()
                .map(Enum::name)
                .collect(Collectors.toSet());
        handler.getPatternsCondition()
                .getPatterns()
                .forEach(path -> destinations.add(new Destination(methods, path.getPatternString())));
    }

    private void addUrl(String path, Object handler) {
        if (path.equals("/**") && handler instanceof ResourceWebHandler resources) {
            resources.getLocations().forEach(folder -> files.add(new StaticFiles(folder)));
        } else {
            destinations.add(Destination.of(path));
        }
    }
}
