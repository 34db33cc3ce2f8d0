package dev.ratelimit.spring.messaging;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Refusal;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.UUID;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.handler.annotation.MessageExceptionHandler;
import org.springframework.messaging.simp.SimpMessageHeaderAccessor;
import org.springframework.messaging.simp.SimpMessageType;
import org.springframework.messaging.simp.stomp.StompCommand;
import org.springframework.messaging.simp.stomp.StompHeaderAccessor;
import org.springframework.messaging.support.ChannelInterceptor;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.util.MimeTypeUtils;
import org.springframework.web.bind.annotation.ControllerAdvice;

/**
 * Tells the sender of a refused message, unless the application handles the exception. STOMP's own way to do that, an
 * ERROR frame, ends the connection, so a session that listens for errors is told there instead.
 */
@ControllerAdvice
final class StompRefusals implements ChannelInterceptor {

    private static final String ERRORS = "/user/queue/errors";

    /** The session's attribute that holds the id of its subscription to those. */
    private static final String SUBSCRIPTION = StompRefusals.class.getName();

    private final MessageChannel outbound;
    private final Policies policies;

    StompRefusals(MessageChannel outbound, Policies policies) {
        this.outbound = outbound;
        this.policies = policies;
    }

    /** Frames are in order here, while a broker may learn of a subscription after the next frame has been refused. */
    @Override
    public Message<?> preSend(Message<?> message, MessageChannel channel) {
        MessageHeaders headers = message.getHeaders();
        Map<String, Object> session = SimpMessageHeaderAccessor.getSessionAttributes(headers);
        String id = SimpMessageHeaderAccessor.getSubscriptionId(headers);
        if (session != null && id != null) {
            SimpMessageType type = SimpMessageHeaderAccessor.getMessageType(headers);
            if (type == SimpMessageType.SUBSCRIBE && ERRORS.equals(SimpMessageHeaderAccessor.getDestination(headers))) {
                session.put(SUBSCRIPTION, id);
            } else if (type == SimpMessageType.UNSUBSCRIBE) {
                session.remove(SUBSCRIPTION, id);
            }
        }
        return message;
    }

    @MessageExceptionHandler
    void answer(RateLimitExceededException cause, Message<?> message) {
        StompHeaderAccessor refused = StompHeaderAccessor.wrap(message);
        Map<String, Object> session = refused.getSessionAttributes();
        StompHeaderAccessor frame;
        if (session != null && session.get(SUBSCRIPTION) instanceof String subscription) {
            frame = StompHeaderAccessor.create(StompCommand.MESSAGE);
            frame.setSubscriptionId(subscription);
            frame.setDestination(ERRORS);
            frame.setMessageId(UUID.randomUUID().toString());
        } else {
            frame = StompHeaderAccessor.create(StompCommand.ERROR);
        }
        Refusal refusal = Refusal.withoutRequest(cause, policies);
        refusal.writeHeaders(frame::setNativeHeader);
        frame.setMessage(refusal.status().getReasonPhrase());
        frame.setNativeHeader("refused-destination", refused.getDestination());
        frame.setReceiptId(refused.getReceipt());
        frame.setContentType(MimeTypeUtils.APPLICATION_JSON);
        frame.setSessionId(refused.getSessionId());
        frame.setLeaveMutable(true);
        outbound.send(MessageBuilder.createMessage(
                refusal.problem().getBytes(StandardCharsets.US_ASCII), frame.getMessageHeaders()));
    }
}
