package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Destination;
import dev.ratelimit.spring.http.PatternCheck;
import dev.ratelimit.spring.http.StaticFiles;
import dev.ratelimit.spring.servlet.security.SecurityUrls;
import jakarta.servlet.FilterRegistration;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletRegistration;
import java.util.ArrayList;
import java.util.List;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.util.ClassUtils;
import org.springframework.web.context.WebApplicationContext;
import org.springframework.web.util.pattern.PathPatternParser;

/**
 * Gathers what a servlet application answers, and has the patterns checked against it. The management port's context
 * starts inside the application's, so both are known when that one is ready.
 */
final class PatternCheckListener implements ApplicationListener<ContextRefreshedEvent> {

    private static final String DISPATCHER = "org.springframework.web.servlet.DispatcherServlet";
    private static final String SECURITY_CHAIN = "org.springframework.security.web.SecurityFilterChain";

    private final ApplicationContext application;
    private final Policies policies;
    private final String servletPath;
    private final List<Destination> destinations = new ArrayList<>();
    private final List<StaticFiles> files = new ArrayList<>();
    private boolean checked;

    PatternCheckListener(ApplicationContext application, Policies policies, String servletPath) {
        this.application = application;
        this.policies = policies;
        this.servletPath = servletPath;
    }

    @Override
    public synchronized void onApplicationEvent(ContextRefreshedEvent event) {
        if (checked
                || policies.all().stream()
                        .allMatch(policy -> policy.spec().paths().isEmpty())
                || !(event.getApplicationContext() instanceof WebApplicationContext context)) {
            return;
        }
        ServletContext server = context.getServletContext();
        // A mock server has no servlets, and a test on one may hold only some of the controllers.
        if (server == null || server.getServletRegistrations().isEmpty()) {
            return;
        }
        boolean isApplication = context.equals(application);
        server.getServletRegistrations().values().forEach(this::addServlet);
        server.getFilterRegistrations().values().forEach(this::addFilter);
        if (isPresent(DISPATCHER)) {
            new MvcDestinations(isApplication ? servletPath : "", destinations, files).addAll(context);
        }
        if (isApplication) {
            checked = true;
            check(server.getContextPath());
        }
    }

    private void check(String contextPath) {
        if (isPresent(SECURITY_CHAIN)) {
            destinations.addAll(SecurityUrls.of(application));
        }
        PathPatternParser parser = ServletConfiguration.parserOf(application);
        policies.all().forEach(new PatternCheck(destinations, files, parser, contextPath, servletPath)::check);
        destinations.clear();
        files.clear();
    }

    private void addServlet(ServletRegistration servlet) {
        for (String mapping : servlet.getMappings()) {
            boolean isMvc = DISPATCHER.equals(servlet.getClassName())
                    && (mapping.equals("/") || mapping.equals(servletPath + "/*"));
            if (!isMvc && !isTheServers(servlet)) {
                add(mapping);
            }
        }
    }

    /** The server's own servlets answer with the files that Spring MVC serves too, or with a 404. */
    private static boolean isTheServers(ServletRegistration servlet) {
        return servlet.getName().matches("default|jsp|.*Default404Servlet.*");
    }

    /** A filter on every path says nothing of what it answers, but Jersey as a filter may answer anything. */
    private void addFilter(FilterRegistration filter) {
        boolean isJersey = String.valueOf(filter.getClassName()).startsWith("org.glassfish.jersey.");
        filter.getUrlPatternMappings().stream()
                .filter(mapping -> isJersey || !mapping.equals("/*"))
                .forEach(this::add);
    }

    private void add(String mapping) {
        if (mapping.startsWith("*.")) {
            destinations.add(Destination.of("/**/" + mapping));
        } else {
            destinations.add(Destination.of(mapping.equals("/") ? "/**" : mapping.replaceFirst("/\\*$", "/**")));
        }
    }

    private boolean isPresent(String type) {
        return ClassUtils.isPresent(type, application.getClassLoader());
    }
}
