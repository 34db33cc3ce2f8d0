package dev.ratelimit.spring.reactive;

import java.io.ByteArrayOutputStream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferLimitException;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.MediaType;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.StringUtils;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebInputException;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A request whose form can be read for a key, and then once more by a handler or a gateway that wants its bytes. */
final class KeptForm extends ServerHttpRequestDecorator {

    /** Spring's default limit for a form. One that is declared to be no longer is kept whole, whatever its reader does. */
    private static final long SHORT = 256 * 1024;

    private volatile boolean keeps;
    private volatile byte @Nullable [] kept;

    private KeptForm(ServerHttpRequest request) {
        super(request);
    }

    /** Returns the request itself unless it has a form. */
    static ServerHttpRequest of(ServerHttpRequest request) {
        String type = request.getHeaders().getFirst(HttpHeaders.CONTENT_TYPE);
        return StringUtils.startsWithIgnoreCase(type, MediaType.APPLICATION_FORM_URLENCODED_VALUE)
                ? new KeptForm(request)
                : request;
    }

    /**
     * Returns a parameter from the query or the form. WebFlux keeps the two apart, so where they differ there is no
     * telling which the application reads, and the client could choose a key beside the value that counts.
     *
     * @param arrived what {@link #of} has returned for this request
     */
    static Mono<String> parameter(ServerHttpRequest arrived, ServerWebExchange exchange, String name) {
        if (arrived instanceof KeptForm form) {
            form.keeps = true;
        }
        return exchange.getFormData()
                .onErrorMap(
                        DataBufferLimitException.class,
                        tooLong -> new ResponseStatusException(HttpStatusCode.valueOf(413)))
                .onErrorMap(
                        IllegalArgumentException.class,
                        malformed -> new ServerWebInputException("The form is malformed."))
                .mapNotNull(form -> {
                    String inQuery = exchange.getRequest().getQueryParams().getFirst(name);
                    String inForm = form.getFirst(name);
                    if (inQuery != null && inForm != null && !inQuery.equals(inForm)) {
                        throw new ServerWebInputException("The query and the form differ in '" + name + "'.");
                    }
                    return inForm != null ? inForm : inQuery;
                });
    }

    /**
     * Returns a parameter as {@link #parameter} does, but never fails and never harms the request. A form that may be too
     * long to keep is left unread, as the part that had been read would be lost to the handler.
     */
    static Mono<String> peek(ServerHttpRequest arrived, ServerWebExchange exchange, String name) {
        Mono<String> inForm = Mono.empty();
        if (arrived instanceof KeptForm form && form.isShort()) {
            form.keeps = true;
            inForm = exchange.getFormData().mapNotNull(fields -> fields.getFirst(name));
        }
        return inForm.onErrorComplete()
                .switchIfEmpty(Mono.fromSupplier(
                        () -> exchange.getRequest().getQueryParams().getFirst(name)))
                .onErrorComplete();
    }

    private boolean isShort() {
        long length = getHeaders().getContentLength();
        return length >= 0 && length <= SHORT;
    }

    /** Spring's reader of forms stops at its size limit, which so bounds the copy too. */
    @Override
    public Flux<DataBuffer> getBody() {
        return Flux.defer(() -> {
            byte[] bytes = kept;
            if (bytes != null) {
                return Flux.just(DefaultDataBufferFactory.sharedInstance.wrap(bytes));
            }
            if (!keeps) {
                return super.getBody();
            }
            if (isShort()) {
                return DataBufferUtils.join(super.getBody()).doOnNext(whole -> kept = bytesOf(whole));
            }
            ByteArrayOutputStream copy = new ByteArrayOutputStream();
            return super.getBody()
                    .doOnNext(buffer -> copy.writeBytes(bytesOf(buffer)))
                    .doOnComplete(() -> kept = copy.toByteArray());
        });
    }

    private static byte[] bytesOf(DataBuffer buffer) {
        int start = buffer.readPosition();
        byte[] bytes = new byte[buffer.readableByteCount()];
        buffer.read(bytes).readPosition(start);
        return bytes;
    }
}
