package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.http.RefusalPage;
import dev.ratelimit.spring.support.LogOnce;
import java.time.Instant;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.template.TemplateAvailabilityProviders;
import org.springframework.boot.autoconfigure.web.WebProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.core.io.Resource;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.http.codec.ServerCodecConfigurer;
import org.springframework.web.reactive.function.server.ServerResponse;
import org.springframework.web.reactive.result.view.ViewResolver;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * Renders a refusal with the page that Boot would choose for its status: {@code error/429}, {@code error/4xx} or {@code
 * error/error}, as a template or a static file. Boot's own handler cannot be told the wait, nor asked whether it has one.
 */
final class ErrorPages implements ServerResponse.Context {

    private final ApplicationContext context;
    private final List<ViewResolver> viewResolvers;
    private final List<HttpMessageWriter<?>> writers;
    private final Map<HttpStatus, Page> pages = new HashMap<>();
    private final LogOnce failed = new LogOnce();

    private interface Page {
        Mono<ServerResponse> render(ServerResponse.BodyBuilder response, Map<String, Object> model);
    }

    ErrorPages(ApplicationContext context) {
        this.context = context;
        this.viewResolvers =
                context.getBeanProvider(ViewResolver.class).orderedStream().toList();
        this.writers = context.getBeanProvider(ServerCodecConfigurer.class)
                .getIfUnique(ServerCodecConfigurer::create)
                .getWriters();
        for (HttpStatus status : List.of(HttpStatus.TOO_MANY_REQUESTS, HttpStatus.SERVICE_UNAVAILABLE)) {
            Stream.of(status.value(), status.value() / 100 + "xx", "error")
                    .flatMap(name -> pagesNamed("error/" + name))
                    .findFirst()
                    .ifPresent(page -> pages.put(status, page));
        }
    }

    private Stream<Page> pagesNamed(String view) {
        if (new TemplateAvailabilityProviders(context).getProvider(view, context) != null) {
            return Stream.of((response, model) -> response.render(view, model));
        }
        WebProperties web = context.getBeanProvider(WebProperties.class).getIfUnique(WebProperties::new);
        return Stream.of(web.getResources().getStaticLocations())
                .map(folder -> context.getResource(folder + view + ".html"))
                .filter(Resource::exists)
                .map(file -> (response, model) -> response.bodyValue(file));
    }

    /** Writes the application's page, and leaves the response uncommitted if it has none or that fails. */
    Mono<Void> write(ServerWebExchange web, Refusal refusal) {
        Page page = pages.get(refusal.status());
        // The management port serves none of a page's assets.
        if (page == null || !context.equals(web.getApplicationContext())) {
            return Mono.empty();
        }
        Map<String, Object> model = new HashMap<>(RefusalPage.model(refusal));
        model.put("timestamp", Date.from(Instant.now()));
        model.put("path", web.getRequest().getPath().value());
        model.put("status", refusal.status().value());
        model.put("error", refusal.status().getReasonPhrase());
        model.put("message", RefusalPage.message(refusal));
        model.put("requestId", web.getRequest().getId());
        return Mono.defer(() ->
                        page.render(ServerResponse.status(refusal.status()).contentType(MediaType.TEXT_HTML), model))
                .flatMap(response -> response.writeTo(web, this))
                // A template is read from its file.
                .subscribeOn(Schedulers.boundedElastic())
                .onErrorResume(e -> {
                    failed.log("The application's error page failed for a refused request, so a plain page is sent", e);
                    return Mono.empty();
                });
    }

    @Override
    public List<HttpMessageWriter<?>> messageWriters() {
        return writers;
    }

    @Override
    public List<ViewResolver> viewResolvers() {
        return viewResolvers;
    }
}
