package dev.ratelimit.spring.http;

import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebServerNamespace;

/** Finds the health probes on the port that the actuator has with {@code management.server.port}. */
public final class ManagementProbes {

    private static final EndpointId HEALTH = EndpointId.of("health");

    private ManagementProbes() {}

    public static Mappings of(ObjectProvider<PathMappedEndpoints> endpoints) {
        List<String> probes = new ArrayList<>();
        endpoints.ifAvailable(mapped -> {
            String health = mapped.getPath(HEALTH);
            if (health != null) {
                probes.add(health + "/**");
                probes.addAll(mapped.getAdditionalPaths(WebServerNamespace.MANAGEMENT, HEALTH));
            }
        });
        return new Mappings("", probes);
    }
}
