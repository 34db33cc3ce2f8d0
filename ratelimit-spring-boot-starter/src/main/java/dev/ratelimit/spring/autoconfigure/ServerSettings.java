package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.spring.engine.Addresses;
import dev.ratelimit.spring.http.ClientAddresses;
import dev.ratelimit.spring.http.Mappings;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.Syntax;
import inet.ipaddr.IPAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.autoconfigure.web.server.ManagementPortType;
import org.springframework.boot.cloud.CloudPlatform;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** What Boot's own properties mean for the filter. They are read as text, as their classes move between versions. */
final class ServerSettings {

    private static final List<String> PRIVATE_RANGES = List.of(
            "10.0.0.0/8",
            "100.64.0.0/10",
            "127.0.0.0/8",
            "169.254.0.0/16",
            "172.16.0.0/12",
            "192.168.0.0/16",
            "::1",
            "fc00::/7",
            "fe80::/10");

    private static final int DEFAULT_SECURITY_ORDER = -100;
    private static final int DEFAULT_THREADS = 200;
    private static final int UNDERTOW_WORKERS_PER_IO_THREAD = 8;
    private static final String MANAGEMENT_PORT_TYPE =
            "org.springframework.boot.actuate.autoconfigure.web.server.ManagementPortType";
    private static final String TOMCAT_HEADER = "server.tomcat.remoteip.remote-ip-header";

    private final Environment environment;
    private final Binder binder;

    ServerSettings(Environment environment) {
        this.environment = environment;
        this.binder = Binder.get(environment);
    }

    int securityOrder() {
        return number("spring.security.filter.order", DEFAULT_SECURITY_ORDER);
    }

    /** Returns how many threads serve requests. Boot starts Undertow only if it finds neither Tomcat nor Jetty. */
    int threads(@Nullable ClassLoader loader) {
        if (ClassUtils.isPresent("io.undertow.Undertow", loader)
                && !ClassUtils.isPresent("org.apache.catalina.startup.Tomcat", loader)
                && !ClassUtils.isPresent("org.eclipse.jetty.server.Server", loader)) {
            int io = number(
                    "server.undertow.threads.io",
                    Math.max(2, Runtime.getRuntime().availableProcessors()));
            return number("server.undertow.threads.worker", UNDERTOW_WORKERS_PER_IO_THREAD * io);
        }
        return number("server.tomcat.threads.max", number("server.jetty.threads.max", DEFAULT_THREADS));
    }

    ClientAddresses clientAddresses(RateLimitProperties properties) {
        String header = Objects.requireNonNullElseGet(properties.forwardedHeader(), this::forwardedHeader)
                .strip();
        if (!header.matches("[\\w-]+")) {
            throw new InvalidSettingException(
                    "ratelimit.forwarded-header", header, "Name one header, such as X-Forwarded-For or X-Real-IP.");
        }
        if (properties.ipv6Prefix() < 1 || properties.ipv6Prefix() > 128) {
            throw new InvalidSettingException("ratelimit.ipv6-prefix", properties.ipv6Prefix(), "Use 1 to 128.");
        }
        List<String> proxies = properties.trustedProxies();
        String hops = Syntax.strip(Objects.requireNonNullElse(properties.trustedHops(), ""));
        return hops.isEmpty()
                ? new ClientAddresses(trustedProxies(proxies), header, properties.ipv6Prefix())
                : ClientAddresses.behind(trustedHops(hops, proxies), header, properties.ipv6Prefix());
    }

    private static int trustedHops(String hops, @Nullable List<String> proxies) {
        if (!hops.matches("\\d{1,9}") || Integer.parseInt(hops) > ClientAddresses.MOST_PROXIES) {
            throw new InvalidSettingException(
                    "ratelimit.trusted-hops",
                    hops,
                    "Use the number of proxies in front of the application, from 0 to " + ClientAddresses.MOST_PROXIES
                            + ". Their addresses belong in ratelimit.trusted-proxies.");
        }
        if (proxies != null && !proxies.isEmpty()) {
            throw new InvalidSettingException(
                    "ratelimit.trusted-hops",
                    hops,
                    "ratelimit.trusted-proxies is set too, and the two could name different clients. Keep "
                            + "trusted-proxies if the proxies' addresses are fixed, and trusted-hops if not.");
        }
        return Integer.parseInt(hops);
    }

    private Predicate<IPAddress> trustedProxies(@Nullable List<String> listed) {
        if (listed != null) {
            boolean none = listed.size() == 1 && listed.get(0).strip().equalsIgnoreCase("none");
            return reading("ratelimit.trusted-proxies", listed, () -> Addresses.of(none ? List.of() : listed))
                    ::contains;
        }
        if (!usesForwardedHeaders()) {
            return address -> false;
        }
        return tomcatProxies("server.tomcat.remoteip.internal-proxies", PRIVATE_RANGES)
                .or(tomcatProxies("server.tomcat.remoteip.trusted-proxies", List.of()));
    }

    /** An application that has told Tomcat its proxies means the same ones here. A slash marks ranges, as it does there. */
    private Predicate<IPAddress> tomcatProxies(String property, List<String> otherwise) {
        String proxies = text(property, "");
        if (proxies.isEmpty()) {
            return Addresses.of(otherwise)::contains;
        }
        if (proxies.contains("/")) {
            return reading(property, proxies, () -> Addresses.of(List.of(proxies)))::contains;
        }
        Pattern pattern = reading(property, proxies, () -> Pattern.compile(proxies));
        return address -> pattern.matcher(address.toNormalizedString()).matches();
    }

    private boolean usesForwardedHeaders() {
        if (!text(TOMCAT_HEADER, "").isEmpty()
                || !text("server.tomcat.remoteip.protocol-header", "").isEmpty()) {
            return true;
        }
        String strategy = text("server.request.header.forwarded.strategy", text("server.forward-headers-strategy", ""));
        CloudPlatform platform = CloudPlatform.getActive(environment);
        return strategy.isEmpty()
                ? platform != null && platform.isUsingForwardHeaders()
                : !strategy.equalsIgnoreCase("none");
    }

    /** A proxy passes on whichever header it does not write, so the default is the one that Boot was told it writes. */
    private String forwardedHeader() {
        boolean rfc7239 = Syntax.canonical(text("server.request.header.forwarded.naming", ""))
                .equals("rfc7239");
        String tomcats = text(TOMCAT_HEADER, "");
        return !tomcats.isEmpty() ? tomcats : rfc7239 ? "Forwarded" : "X-Forwarded-For";
    }

    Mappings mappings() {
        String servletPath = path(text("spring.mvc.servlet.path", ""));
        boolean actuator = ClassUtils.isPresent(MANAGEMENT_PORT_TYPE, getClass().getClassLoader());
        return new Mappings(servletPath.equals("/") ? "" : servletPath, actuator ? probes() : List.of());
    }

    /** Returns the patterns of the health probes on the application's own port. */
    private List<String> probes() {
        List<String> paths = new ArrayList<>();
        boolean samePort = ManagementPortType.get(environment) == ManagementPortType.SAME;
        if (samePort) {
            String base = text("management.endpoints.web.base-path", "/actuator");
            paths.add(path(base + "/" + text("management.endpoints.web.path-mapping.health", "health") + "/**"));
        }
        if (binder.bind("management.endpoint.health.probes.add-additional-paths", Boolean.class)
                .orElseGet(() -> false)) {
            paths.addAll(List.of("/livez", "/readyz"));
        }
        binder
                .bind("management.endpoint.health.group", Bindable.mapOf(String.class, HealthGroup.class))
                .orElseGet(Map::of)
                .values()
                .stream()
                .map(HealthGroup::additionalPath)
                .filter(additional -> additional != null && (samePort || additional.startsWith("server:")))
                .forEach(additional -> paths.add(path(additional.substring(additional.indexOf(':') + 1))));
        return paths;
    }

    record HealthGroup(@Nullable String additionalPath) {}

    private static String path(String text) {
        return "/" + String.join("/", StringUtils.tokenizeToStringArray(text, "/"));
    }

    private int number(String property, int otherwise) {
        return binder.bind(property, Integer.class).orElseGet(() -> otherwise);
    }

    private String text(String property, String otherwise) {
        return binder.bind(property, String.class).orElseGet(() -> otherwise).strip();
    }
}
