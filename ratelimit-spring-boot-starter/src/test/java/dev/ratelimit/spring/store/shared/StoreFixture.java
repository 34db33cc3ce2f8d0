package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.support.ServerProcess;
import java.util.List;

/** An empty shared store on real servers, and all that tests have to know about its kind. */
public interface StoreFixture extends AutoCloseable {

    /** The prefix of an application's keys, unless a test has several applications. */
    String PREFIX = "app";

    /** Returns what {@link StoreKind#connect} takes. Each server stands in it as {@code 127.0.0.1:port}. */
    String address();

    /** Returns the first server. */
    ServerProcess server();

    /** Returns the settings with which an application finds this store, and waits for it as long as it takes. */
    List<String> properties();

    /** Returns a back end whose store reads the time that was last set, if it has a clock of its own. */
    Backend onStoppedClock(TimeSource time);

    void setClock(long epochNanos);

    /** Makes every call fail at once. The data stays, and the clock can still be set. */
    void beginOutage();

    void endOutage();

    /** Returns a regular expression for what an instance has sent when it makes a change to a key with a text in it. */
    String writeTo(String text);

    /** Returns the name of every key. */
    List<String> names();

    /** Returns how many keys have holds written in them, lapsed or not. */
    long keysWithHolds();
}
