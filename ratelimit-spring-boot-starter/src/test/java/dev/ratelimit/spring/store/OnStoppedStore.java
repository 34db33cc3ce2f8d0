package dev.ratelimit.spring.store;

import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.store.shared.StoreKind;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;

/** Tests that share a store on a stopped clock: memory, unless they change to another. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class OnStoppedStore {

    StoppedStore stopped;

    @BeforeAll
    void startInMemory() {
        stopped = StoppedStore.inMemory();
    }

    final void changeTo(StoreKind kind) throws Exception {
        stopped.close();
        stopped = new StoppedSharedStore(kind.open());
    }

    @AfterAll
    void stop() throws Exception {
        stopped.close();
    }

    final Store store() {
        return stopped.store();
    }
}
