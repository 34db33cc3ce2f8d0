package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.aop.Annotations.Use;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** Every limited method, made and checked at startup, lazy beans included. */
public final class LimitedMethods implements SmartInitializingSingleton {

    private static final Log log = LogFactory.getLog(LimitedMethods.class);

    private final Map<Class<?>, Map<Method, LimitedMethod>> byType = new ConcurrentHashMap<>();

    /** The same methods under the very objects that calls bring, which compare faster than equal copies. */
    private final Map<Method, Callee> byCall = new ConcurrentHashMap<>();

    /** A class that a method has been called on, linked to the others that share the method. */
    private record Callee(
            Class<?> type, LimitedMethod limited, @Nullable Callee next) {}

    private final RateLimitedAdvisor advisor;
    private final Policies policies;
    private final Supplier<Caller> callers;
    private final CurrentCaller current;
    private final List<EntryPoint> adapted;
    private final RuleReader reader;
    private final ConfigurableListableBeanFactory beans;

    /**
     * Reads the annotations of every class that a bean definition declares.
     *
     * @param adapted the entry points that bind their callers in this application
     */
    LimitedMethods(
            RateLimitedAdvisor advisor,
            Policies policies,
            Defaults defaults,
            CurrentCaller current,
            List<EntryPoint> adapted,
            ConfigurableListableBeanFactory beans) {
        this.advisor = advisor;
        this.policies = policies;
        this.callers = adapted.isEmpty() ? current.unbound() : current::get;
        this.current = current;
        this.adapted = adapted;
        this.beans = beans;
        this.reader = new RuleReader(policies, defaults, beans.getBean(AnnotationSettings.class), beans);
        register(Arrays.stream(beans.getBeanDefinitionNames())
                .filter(name -> !beans.getBeanDefinition(name).isAbstract())
                .<Class<?>>map(name -> Objects.requireNonNullElse(beans.getType(name, false), Object.class))
                .filter(type -> !Modifier.isAbstract(type.getModifiers()) && !Proxy.isProxyClass(type))
                .toList());
    }

    /** Reads the classes that showed only when their beans were made, such as those behind an interface. */
    @Override
    public void afterSingletonsInstantiated() {
        register(advisor.seen());
        advisor.fetchMethods();
        Set<String> checked = new HashSet<>();
        for (Class<?> kind : List.of(BeanPostProcessor.class, BeanFactoryPostProcessor.class)) {
            for (String processor : beans.getBeanNamesForType(kind, false, false)) {
                requireProxied(processor, processor, checked);
            }
        }
    }

    /** Post-processors, and the beans that they need, may be made before proxying has begun. */
    private void requireProxied(String name, String processor, Set<String> checked) {
        Object bean = checked.add(name) ? beans.getSingleton(name) : null;
        if (bean == null) {
            return;
        }
        List<Method> limited = advisor.limitedMethods(bean.getClass());
        if (!limited.isEmpty() && !AopUtils.isAopProxy(bean)) {
            throw new InvalidSettingException(
                    PolicyNames.where(bean.getClass(), limited.get(0)),
                    null,
                    "This bean is made for the post-processor '" + processor
                            + "', too early to get a proxy, so it would not be limited. Have that fetch it later, through an ObjectProvider.");
        }
        for (String dependency : beans.getDependenciesForBean(name)) {
            requireProxied(dependency, processor, checked);
        }
    }

    /** Throws if a class has limits, given that it is going to be called without a proxy. */
    public void requireUnlimited(Class<?> type, String remedy) {
        List<Method> limited = Annotations.limitedMethods(type);
        if (!limited.isEmpty()) {
            throw new InvalidSettingException(PolicyNames.where(type, limited.get(0)), null, remedy);
        }
    }

    /** Returns a controller's handler, if it is limited. The method may be that of an interface. */
    public @Nullable LimitedMethod handler(Object controller, Method handler) {
        Class<?> type = AopUtils.getTargetClass(controller);
        Map<Method, LimitedMethod> methods = controller instanceof Advised ? byType.get(type) : null;
        if (methods == null) {
            return null;
        }
        LimitedMethod declared = methods.get(handler);
        return declared != null ? declared : methods.get(RateLimitedAdvisor.specific(handler, type));
    }

    /**
     * Returns a handler whose call can be decided before its arguments are read, or else null. Advice outside the
     * limiter, such as method security, has to see the call first.
     */
    public @Nullable LimitedMethod decidableEarly(Object controller, Method handler) {
        if (!(controller instanceof Advised proxy)) {
            return null;
        }
        LimitedMethod method =
                byType.getOrDefault(AopUtils.getTargetClass(proxy), Map.of()).get(handler);
        return method != null && !method.needsCall && advisor.isOutermostIn(proxy) ? method : null;
    }

    /** Returns the policies that a bean's method names in its annotations. */
    public List<Policy> policiesOf(Class<?> type, Method method) {
        LimitedMethod limited = byType.getOrDefault(ClassUtils.getUserClass(type), Map.of())
                .get(RateLimitedAdvisor.specific(method, type));
        return limited == null ? List.of() : limited.policies();
    }

    LimitedMethod of(Class<?> type, Method invoked) {
        for (Callee callee = byCall.get(invoked); callee != null; callee = callee.next) {
            if (callee.type == type) {
                return callee.limited;
            }
        }
        return firstCall(type, invoked);
    }

    /** Finds the method of a call through an interface or a generated subclass, and remembers it under those. */
    private synchronized LimitedMethod firstCall(Class<?> type, Method invoked) {
        register(List.of(type));
        Map<Method, LimitedMethod> declared = Objects.requireNonNull(byType.get(ClassUtils.getUserClass(type)));
        LimitedMethod limited = Objects.requireNonNull(declared.get(RateLimitedAdvisor.specific(invoked, type)));
        byCall.put(invoked, new Callee(type, limited, byCall.get(invoked)));
        return limited;
    }

    private synchronized void register(Collection<Class<?>> candidates) {
        List<Class<?>> types = candidates.stream()
                .<Class<?>>map(ClassUtils::getUserClass)
                .distinct()
                .filter(type -> !byType.containsKey(type)
                        && !advisor.limitedMethods(type).isEmpty())
                .sorted(Comparator.comparing(Class::getName))
                .toList();
        types.forEach(type -> advisor.limitedMethods(type).forEach(method -> reader.expect(type, method)));
        for (Class<?> type : types) {
            Map<Method, LimitedMethod> methods = new ConcurrentHashMap<>();
            advisor.limitedMethods(type).forEach(method -> methods.put(method, read(type, method)));
            byType.put(type, methods);
        }
    }

    private LimitedMethod read(Class<?> type, Method method) {
        if (!Proxy.isProxyClass(type)) {
            requireInterceptable(type, method);
        }
        List<Use> uses = Annotations.of(type, method);
        List<Rule> rules = uses.stream()
                .map(use -> reader.read(use, method))
                .sorted(Policy.chargingOrder(Rule::policy, Rule::key))
                .toList();
        List<EntryPoint> entries = EntryPoint.of(type, method);
        entries.stream()
                .filter(entry -> !entry.isRequest())
                .forEach(entry -> rules.forEach(rule -> prepare(entry, rule, PolicyNames.where(type, method))));
        return new LimitedMethod(
                policies, callers, rules, method, entries.stream().anyMatch(EntryPoint::isRequest));
    }

    /** A missing adapter does not stop startup, because a test may start the application without its server. */
    private void prepare(EntryPoint entry, Rule rule, String where) {
        if (adapted.contains(entry)) {
            current.keepForConnections(rule.policy(), rule.key());
        } else if (rule.key().readsCaller()) {
            log.warn(where + " has the key '" + rule.key() + "', but the caller of " + entry.handler
                    + " is known only over STOMP or GraphQL in a servlet application. Here its callers may share one"
                    + " budget: take the key from an argument.");
        }
    }

    private static void requireInterceptable(Class<?> type, Method method) {
        int modifiers = method.getModifiers();
        int unproxied = modifiers & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        if (unproxied != 0) {
            throw new InvalidSettingException(
                    PolicyNames.where(type, method),
                    null,
                    "A proxy cannot intercept a " + Modifier.toString(unproxied)
                            + " method, so it would not be limited. Remove the modifier.");
        }
        if ((modifiers & (Modifier.PUBLIC | Modifier.PROTECTED)) == 0
                && !method.getDeclaringClass().getPackageName().equals(type.getPackageName())) {
            throw new InvalidSettingException(
                    PolicyNames.where(type, method),
                    null,
                    "A proxy cannot intercept a package-private method of a superclass in another package, so it would not be limited. Make it public or protected.");
        }
    }
}
