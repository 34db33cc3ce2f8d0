package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.KeyLimitedEvent;
import org.springframework.context.PayloadApplicationEvent;
import org.springframework.core.ResolvableType;

/** Carries a {@link KeyLimitedEvent}. Spring's own carrier works out its type anew, which costs several decisions. */
final class KeyLimitedPayload extends PayloadApplicationEvent<KeyLimitedEvent> {

    private static final long serialVersionUID = 1;

    private static final ResolvableType PAYLOAD = ResolvableType.forClass(KeyLimitedEvent.class);
    private static final ResolvableType TYPE =
            ResolvableType.forClassWithGenerics(PayloadApplicationEvent.class, PAYLOAD);

    KeyLimitedPayload(Object source, KeyLimitedEvent event) {
        super(source, event, PAYLOAD);
    }

    @Override
    public ResolvableType getResolvableType() {
        return TYPE;
    }
}
