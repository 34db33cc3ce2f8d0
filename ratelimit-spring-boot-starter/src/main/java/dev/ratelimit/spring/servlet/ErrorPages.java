package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.http.RefusalPage;
import dev.ratelimit.spring.support.LogOnce;
import jakarta.servlet.ServletConfig;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.template.TemplateAvailabilityProviders;
import org.springframework.http.MediaType;
import org.springframework.util.StringUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.WebApplicationContext;
import org.springframework.web.context.support.WebApplicationContextUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.HandlerExecutionChain;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.util.ContentCachingResponseWrapper;
import org.springframework.web.util.ServletRequestPathUtils;

/**
 * Has the application's error controller render a refusal. {@code sendError} will not do: its dispatch passes Spring
 * Security, which sends a visitor who is not signed in to the login page, and it cannot be taken back if there is no page.
 */
final class ErrorPages {

    private static final String REFUSAL = Refusal.class.getName();
    private static final String ERROR_VIEW = "error";

    private final WebApplicationContext context;
    private final SingletonSupplier<Renderer> renderer;
    private final LogOnce failed = new LogOnce();

    ErrorPages(WebApplicationContext context) {
        this.context = context;
        this.renderer = SingletonSupplier.of(() -> new Renderer(context));
    }

    /** Writes the application's page. Returns false, with no body written, if it has none or that fails. */
    @SuppressWarnings("ReferenceEquality")
    boolean write(HttpServletRequest request, HttpServletResponse response, Refusal refusal) throws IOException {
        WebApplicationContext serving =
                WebApplicationContextUtils.getWebApplicationContext(request.getServletContext());
        if (serving != null && serving != context) {
            // The management port serves none of a page's assets.
            return false;
        }
        forgetBody(response);
        Draft draft = new Draft(response);
        ErrorRequest error = new ErrorRequest(request, refusal);
        error.setAttribute(REFUSAL, refusal);
        try {
            renderer.obtain().service(error, draft);
        } catch (IOException | ServletException | RuntimeException e) {
            failed.log("The application's error page failed for a refused request, so a plain page is sent", e);
            return false;
        }
        if (!draft.isPage()) {
            return false;
        }
        if (draft.getContentType() == null) {
            draft.setContentType(MediaType.TEXT_HTML_VALUE);
        }
        draft.copyBodyToResponse();
        return true;
    }

    /** A handler that was refused halfway may have chosen a type, and taken a writer whose encoding only a reset undoes. */
    private static void forgetBody(HttpServletResponse response) throws IOException {
        try {
            response.getOutputStream();
        } catch (IllegalStateException writerInUse) {
            int status = response.getStatus();
            Map<String, List<String>> headers = new LinkedHashMap<>();
            response.getHeaderNames().forEach(name -> headers.put(name, List.copyOf(response.getHeaders(name))));
            response.reset();
            response.setStatus(status);
            headers.forEach((name, values) -> {
                values.stream().limit(1).forEach(value -> response.setHeader(name, value));
                values.stream().skip(1).forEach(value -> response.addHeader(name, value));
            });
        }
        response.setContentType(null);
    }

    /** The application's own servlet is not initialised until a request reaches it, and routes by the request's URL. */
    @SuppressWarnings("serial")
    private static final class Renderer extends DispatcherServlet {

        private final String errorPath;
        private final boolean hasErrorView;

        Renderer(WebApplicationContext context) {
            super(context);
            // Boot 4 renamed the property.
            errorPath = context.getEnvironment()
                    .resolvePlaceholders("${spring.web.error.path:${server.error.path:${error.path:/error}}}");
            hasErrorView = context.containsBean(ERROR_VIEW)
                    ? !context.getBean(ERROR_VIEW).getClass().getName().startsWith("org.springframework.boot.")
                    : new TemplateAvailabilityProviders(context).getProvider(ERROR_VIEW, context) != null;
            setPublishContext(false);
            setPublishEvents(false);
            try {
                init(new Config(Objects.requireNonNull(context.getServletContext())));
            } catch (ServletException e) {
                throw new IllegalStateException(e);
            }
        }

        @Override
        protected HttpServletRequest checkMultipart(HttpServletRequest request) {
            return request;
        }

        /** A handler that merely matches the error path, such as one for {@code /**}, must not run for a refusal. */
        @Override
        protected @Nullable HandlerExecutionChain getHandler(HttpServletRequest request) throws Exception {
            HttpServletRequest lookup = ErrorRequest.at(errorPath, request);
            ServletRequestPathUtils.parseAndCache(lookup);
            HandlerExecutionChain found = super.getHandler(lookup);
            Object pattern = request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE);
            return found != null && found.getHandler() instanceof HandlerMethod && errorPath.equals(pattern)
                    ? found
                    : null;
        }

        @Override
        protected void noHandlerFound(HttpServletRequest request, HttpServletResponse response) {}

        @Override
        protected @Nullable ModelAndView processHandlerException(
                HttpServletRequest request, HttpServletResponse response, @Nullable Object handler, Exception failure)
                throws Exception {
            throw failure;
        }

        @Override
        protected void render(ModelAndView page, HttpServletRequest request, HttpServletResponse response)
                throws Exception {
            if (ERROR_VIEW.equals(page.getViewName()) && !hasErrorView) {
                return;
            }
            Refusal refusal = (Refusal) Objects.requireNonNull(request.getAttribute(REFUSAL));
            page.addAllObjects(RefusalPage.model(refusal));
            // Boot hides messages by default, as an exception's may tell too much. This one is meant for the visitor.
            if (!StringUtils.hasText(Objects.toString(page.getModel().get("message"), ""))) {
                page.addObject("message", RefusalPage.message(refusal));
            }
            super.render(page, request, response);
        }
    }

    private record Config(ServletContext servletContext) implements ServletConfig {

        @Override
        public String getServletName() {
            return "rateLimitErrorPages";
        }

        @Override
        public ServletContext getServletContext() {
            return servletContext;
        }

        @Override
        public @Nullable String getInitParameter(String name) {
            return null;
        }

        @Override
        public Enumeration<String> getInitParameterNames() {
            return Collections.emptyEnumeration();
        }
    }

    /** Keeps the body back until it is known to be a page, and keeps the refusal's status. */
    private static final class Draft extends ContentCachingResponseWrapper {

        private boolean isDiverted;

        Draft(HttpServletResponse response) {
            super(response);
        }

        boolean isPage() {
            String type = getContentType();
            return !isDiverted && getContentSize() > 0 && (type == null || type.contains("html"));
        }

        @Override
        public void setStatus(int status) {}

        @Override
        public void sendError(int status) {
            isDiverted = true;
        }

        @Override
        public void sendError(int status, @Nullable String message) {
            isDiverted = true;
        }

        @Override
        public void sendRedirect(String location) {
            isDiverted = true;
        }
    }
}
