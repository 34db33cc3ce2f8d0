package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.support.InvalidSettingException;
import org.springframework.boot.diagnostics.AbstractFailureAnalyzer;
import org.springframework.boot.diagnostics.FailureAnalysis;

/** Reports a bad setting as the property or method, its value and the fix, in place of a stack trace. */
final class InvalidSettingAnalyzer extends AbstractFailureAnalyzer<InvalidSettingException> {

    @Override
    protected FailureAnalysis analyze(Throwable failure, InvalidSettingException cause) {
        return new FailureAnalysis("Invalid rate limit setting: " + cause.setting(), cause.remedy(), cause);
    }
}
