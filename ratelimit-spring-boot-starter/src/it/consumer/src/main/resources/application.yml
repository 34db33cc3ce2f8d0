server:
  address: 127.0.0.1
  forward-headers-strategy: native
spring:
  application.name: consumer
  threads.virtual.enabled: true
  security.user: { name: customer, password: right }
management:
  endpoints.web.exposure.include: health, metrics, ratelimits
  endpoint.ratelimits.access: unrestricted
ratelimit:
  policies:
    items:
      paths: /items/**
      key: ip
      limit: 2/hour
    login:
      paths: /account, POST /login
      key: ip
      limit: 2/hour
      count-only: auth-failure
