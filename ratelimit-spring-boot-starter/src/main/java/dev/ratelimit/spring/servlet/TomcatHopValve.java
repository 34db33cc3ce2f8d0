package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.Hop;
import dev.ratelimit.spring.support.PrivateMembers;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import java.io.IOException;
import java.util.Arrays;
import org.apache.catalina.Globals;
import org.apache.catalina.Pipeline;
import org.apache.catalina.WebResourceRoot;
import org.apache.catalina.connector.Request;
import org.apache.catalina.connector.Response;
import org.apache.catalina.valves.RemoteIpValve;
import org.apache.catalina.valves.ValveBase;

/** Records the {@link Hop} before Tomcat's {@link RemoteIpValve} removes the entries that it trusts. */
final class TomcatHopValve extends ValveBase {

    private final String header;

    private TomcatHopValve(String header) {
        super(true);
        this.header = header;
    }

    static void install(ServletContext servletContext, String header) {
        if (!(servletContext.getAttribute(Globals.RESOURCES_ATTR) instanceof WebResourceRoot resources)) {
            return;
        }
        Pipeline engine = resources.getContext().getParent().getParent().getPipeline();
        if (Arrays.stream(engine.getValves()).anyMatch(RemoteIpValve.class::isInstance)) {
            TomcatHopValve valve = new TomcatHopValve(header);
            valve.setContainer(engine.getContainer());
            valve.setNext(engine.getFirst());
            // A pipeline only appends, Boot adds its valve first, and a valve that is removed is destroyed.
            PrivateMembers.write(engine, engine.getClass(), "first", valve);
        }
    }

    @Override
    public void invoke(Request request, Response response) throws IOException, ServletException {
        if (request.getAttribute(Hops.ATTRIBUTE) == null) {
            request.setAttribute(Hops.ATTRIBUTE, new Hop(request.getRemoteAddr(), Hops.lines(request, header)));
        }
        getNext().invoke(request, response);
    }
}
