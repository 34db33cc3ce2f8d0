package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.support.RedisServer;

/** A Redis on a stopped clock, for tests that look into it. No key expires during a test. */
final class StoppedRedis extends StoppedSharedStore {

    final RedisServer server = (RedisServer) fixture.server();
    final Connection connection = ((RedisBackend) store.backend).connection;

    StoppedRedis() {
        super(RedisFixture.plain());
    }
}
