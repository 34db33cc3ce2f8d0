package dev.ratelimit.spring.aop;

import org.springframework.aop.Advisor;
import org.springframework.aop.framework.Advised;
import org.springframework.beans.factory.config.BeanPostProcessor;

/**
 * Moves Spring's {@code @Retryable} inside the rate limit. It ignores advisor order and puts itself first, where it
 * would charge every attempt and retry a refusal.
 */
final class RetriesInside implements BeanPostProcessor {

    @Override
    public Object postProcessAfterInitialization(Object bean, String beanName) {
        if (bean instanceof Advised proxy && !proxy.isFrozen()) {
            Advisor retry = null;
            for (Advisor advisor : proxy.getAdvisors()) {
                if (advisor.getAdvice().getClass().getName().contains(".RetryAnnotationBeanPostProcessor$")) {
                    retry = advisor;
                } else if (advisor instanceof RateLimitedAdvisor && retry != null) {
                    proxy.removeAdvisor(retry);
                    proxy.addAdvisor(proxy.indexOf(advisor) + 1, retry);
                }
            }
        }
        return bean;
    }
}
