spring:
  application:
    name: bookshop
  autoconfigure:
    # Only the jdbc profile has a database. Without this, Boot would start one because H2 is on the class path.
    exclude: org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration
  data:
    redis:
      repositories:
        enabled: false

server:
  address: 127.0.0.1

springdoc:
  paths-to-exclude: /account/**, /login

management:
  endpoints:
    web:
      exposure:
        include: health, metrics, prometheus, ratelimits
  health:
    redis:
      # Boot's check would call Redis without the redis profile, and with it would report an outage as DOWN.
      enabled: false

ratelimit:
  policies:
    # Each signed-in user has a budget, and so has each address for the rest.
    api:
      paths: /api/**
      limit: 30/min, 1000/day
      tiers:
        premium: { roles: PREMIUM, limit: 300/min }

    # A metered plan. An answer pays for 50 words at first, and is settled at its true length when it ends.
    words:
      paths: /api/advice/*
      limit: 500/month
      cost: 50
      tiers:
        premium: { roles: PREMIUM, limit: 10000/month }
    streams:
      paths: /api/advice/*
      limit: 2 concurrent
      tiers:
        premium: { roles: PREMIUM, limit: 3 concurrent }

    # Only wrong passwords count, from the form or from HTTP Basic.
    login:
      paths: POST /login, /api/**
      key: ip
      limit: 5/5m sliding-window
      count-only: auth-failure
      ban-for: 5m

    # One queue for everybody.
    warehouse:
      paths: /warehouse/**
      key: global
      limit: 2/s leaky-bucket
      max-wait: 2s

    # The front page: one limit, counted in five ways.
    token-bucket:
      paths: /demo/token-bucket
      limit: 10/5s token-bucket
    leaky-bucket:
      paths: /demo/leaky-bucket
      limit: 10/5s leaky-bucket
      # A queued request holds one of the browser's six connections, so the queue has to stay shorter than that.
      max-wait: 1500ms
    fixed-window:
      paths: /demo/fixed-window
      limit: 10/5s fixed-window
    sliding-window:
      paths: /demo/sliding-window
      limit: 10/5s sliding-window
    sliding-counter:
      paths: /demo/sliding-counter
      limit: 10/5s sliding-counter
