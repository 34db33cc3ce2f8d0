# Every policy and annotation now counts in the Redis that spring.data.redis.* names, by default localhost:6379.
ratelimit:
  store: redis
