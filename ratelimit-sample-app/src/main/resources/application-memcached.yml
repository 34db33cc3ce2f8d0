# Every policy and annotation now counts in Memcached.
ratelimit:
  store: memcached
  memcached:
    servers: 127.0.0.1:11211
