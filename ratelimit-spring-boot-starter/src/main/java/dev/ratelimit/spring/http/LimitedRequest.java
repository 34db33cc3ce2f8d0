package dev.ratelimit.spring.http;

import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Request;
import dev.ratelimit.spring.http.ClientAddresses.Client;
import dev.ratelimit.spring.http.PathPolicies.Match;
import inet.ipaddr.IPAddress;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.web.method.HandlerMethod;

/** One request as policies see it, from the first filter to its outcome. Each web stack supplies what it reads. */
public abstract class LimitedRequest implements Caller, Request {

    private static final KeyPart ROUTE = new KeyPart(Kind.ROUTE, "");

    public final LoginEvidence login = new LoginEvidence();
    private final Admission admission;

    /** What is left for the last filter to charge. */
    List<Match> deferred = List.of();

    private @Nullable Client client;
    private @Nullable Method enteredHandler;

    protected LimitedRequest(Policies policies) {
        this.admission = policies.newAdmission();
    }

    /** Finds the client behind any proxies. It is asked once. */
    protected abstract Client findClient();

    /** Returns the handler that the request has been mapped to, if it has been. */
    protected abstract @Nullable Object handler();

    protected abstract ResponseHeaders responseHeaders();

    /** Returns whether the body never arrived in full, so that what was rejected was not the client's credentials. */
    protected boolean wasCutOff() {
        return false;
    }

    /** Returns the claims on the policies that have not had their say. */
    public List<Claim> claims(List<Match> matches) {
        return claims(matches, false);
    }

    /** As {@link #claims(List)}, for just the policies that go ahead of authentication. */
    public List<Claim> earlyClaims(List<Match> matches) {
        return claims(matches, true);
    }

    private List<Claim> claims(List<Match> matches, boolean earlyOnly) {
        List<Claim> claims = new ArrayList<>(matches.size());
        for (Match match : matches) {
            if ((!earlyOnly || match.isEarly()) && isOpen(match)) {
                claims.add(match.claim(this));
            }
        }
        return claims;
    }

    boolean isOpen(Match match) {
        return !match.policy().isOff() && !admission.hasDecided(match.policy());
    }

    public boolean hasDeferred() {
        return !deferred.isEmpty();
    }

    /** Returns what was left for the last filter, and forgets it. */
    public List<Match> takeDeferred() {
        List<Match> taken = deferred;
        deferred = List.of();
        return taken;
    }

    /** Returns the pattern, without its method, by which a refusing claim's policy matched. */
    public static String patternOf(Claim refusing, List<Match> matches) {
        String route = matches.stream()
                .filter(match -> match.policy() == refusing.policy())
                .map(match -> Objects.requireNonNull(match.read(ROUTE)))
                .findFirst()
                .orElseThrow();
        return route.substring(route.indexOf('/'));
    }

    @Override
    public void note(Throwable failure) {
        if (rejectsCredentials(failure) && !wasCutOff()) {
            login.noteRejection();
            admission.credentialsRejected();
        }
    }

    /** Learns of the failure of one of Spring Security's login filters. */
    public void noteFailedLogin(Throwable failure) {
        login.noteLoginFailed();
        note(failure);
    }

    @Override
    public String address() {
        return client().key();
    }

    @Override
    public @Nullable IPAddress ip() {
        return client().ip();
    }

    private Client client() {
        if (client == null) {
            client = findClient();
        }
        return client;
    }

    @Override
    public Admission admission() {
        return admission;
    }

    @Override
    public Request request() {
        return this;
    }

    @Override
    public boolean entersHandler(Method method) {
        boolean enters = !method.equals(enteredHandler)
                && handler() instanceof HandlerMethod handler
                && method.equals(BridgeMethodResolver.findBridgedMethod(handler.getMethod()));
        enteredHandler = enters ? method : enteredHandler;
        return enters;
    }

    @Override
    public void handlerStarts() {
        admission.commit();
        writeQuotas();
    }

    public void writeQuotas() {
        ResponseHeaders headers = responseHeaders();
        QuotaHeaders.write(admission.claims(), headers);
        headers.exposeQuotas();
    }
}
