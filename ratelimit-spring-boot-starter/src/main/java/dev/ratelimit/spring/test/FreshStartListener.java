package dev.ratelimit.spring.test;

import org.springframework.test.context.TestContext;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.test.context.TestExecutionListener;

/** Runs {@link FreshStart} ahead of each test that has {@link AutoConfigureRateLimits}, and of its set-up methods. */
final class FreshStartListener implements TestExecutionListener {

    @Override
    public void beforeTestMethod(TestContext test) {
        if (TestContextAnnotationUtils.hasAnnotation(test.getTestClass(), AutoConfigureRateLimits.class)) {
            test.getApplicationContext().getBean(FreshStart.class).run();
        }
    }
}
