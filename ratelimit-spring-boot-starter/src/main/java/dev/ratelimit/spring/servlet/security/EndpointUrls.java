package dev.ratelimit.spring.servlet.security;

import jakarta.servlet.Filter;
import java.util.List;
import java.util.Map;
import org.springframework.security.web.authentication.ui.DefaultLoginPageGeneratingFilter;
import org.springframework.security.web.util.matcher.RequestMatcher;

/** Finds the URLs, other than logins, that one of Spring Security's filters answers itself. They share no type. */
final class EndpointUrls {

    /** The filters that keep their matchers themselves. The first are an authorization server's. */
    private static final String WITH_MATCHERS = "(.*Endpoint|GenerateOneTimeToken|Logout|Default.*PageGenerating"
            + "|DefaultResources|PublicKeyCredential.*Options|WebAuthnRegistration|SwitchUser|RequestMatcherRedirect"
            + "|OAuth2ProtectedResourceMetadata)Filter";

    /** The filters that leave matching to a resolver, and where their URLs start unless that says otherwise. */
    private static final Map<String, String> WITH_RESOLVERS = Map.of(
            "OAuth2AuthorizationRequestRedirectFilter", "/oauth2/authorization/",
            "Saml2WebSsoAuthenticationRequestFilter", "/saml2/authenticate");

    private EndpointUrls() {}

    static List<RequestMatcher> of(Filter filter) {
        if (!SecurityChains.isSprings(filter.getClass())) {
            return List.of();
        }
        if (filter instanceof DefaultLoginPageGeneratingFilter page) {
            String url = String.valueOf(page.getLoginPageUrl());
            return List.of(request -> request.getMethod().equals("GET")
                    && request.getRequestURI().equals(request.getContextPath() + url));
        }
        String name = filter.getClass().getSimpleName();
        String usualStart = WITH_RESOLVERS.get(name);
        if (usualStart == null) {
            return name.matches(WITH_MATCHERS) ? Matchers.of(filter) : List.of();
        }
        List<RequestMatcher> urls = Matchers.withResolversOf(filter);
        return urls.isEmpty()
                ? List.of(request -> request.getRequestURI().startsWith(request.getContextPath() + usualStart))
                : urls;
    }
}
