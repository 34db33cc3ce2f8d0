rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a policy that keeps refusing most requests alerts, counted over all instances and tiers
    interval: 1m
    input_series:
      - series: ratelimit_requests_total{job="shop", instance="a", policy="api", tier="default", outcome="rejected"}
        values: 0+90x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="api", tier="default", outcome="allowed"}
        values: 0+10x30
      - series: ratelimit_requests_total{job="shop", instance="b", policy="api", tier="premium", outcome="allowed"}
        values: 0+20x30
    alert_rule_test:
      - { alertname: RateLimitRefusesMostTraffic, eval_time: 9m, exp_alerts: [] }
      - alertname: RateLimitRefusesMostTraffic
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, policy: api }
            exp_annotations:
              summary: Policy api of shop refuses 75% of its requests
              description: >-
                The limit is too low, a client is flooding, or all clients share one key, as they do behind a proxy that
                ratelimit.trusted-proxies does not list. /actuator/ratelimits/api shows the keys.

  - name: a minority of refusals, a trickle, a short flood and a shadow policy do not
    interval: 1m
    input_series:
      - series: ratelimit_requests_total{job="shop", instance="a", policy="minority", tier="default", outcome="rejected"}
        values: 0+40x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="minority", tier="default", outcome="allowed"}
        values: 0+60x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="trickle", tier="default", outcome="rejected"}
        values: 0+2x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="trickle", tier="default", outcome="allowed"}
        values: 0x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="spike", tier="default", outcome="rejected"}
        values: 0x10 9000x20
      - series: ratelimit_requests_total{job="shop", instance="a", policy="spike", tier="default", outcome="allowed"}
        values: 0+60x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="shadow", tier="default", outcome="shadowed"}
        values: 0+90x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="shadow", tier="default", outcome="rejected"}
        values: 0x30
      - series: ratelimit_requests_total{job="shop", instance="a", policy="shadow", tier="default", outcome="allowed"}
        values: 0+10x30
    alert_rule_test:
      - { alertname: RateLimitRefusesMostTraffic, eval_time: 14m, exp_alerts: [] }
      - { alertname: RateLimitRefusesMostTraffic, eval_time: 25m, exp_alerts: [] }

  - name: a policy alerts after six idle hours, unless some instance had a request
    interval: 1m
    input_series:
      - series: ratelimit_requests_total{job="shop", instance="a", policy="typo", tier="default", outcome="allowed"}
        values: 0x400
      - series: ratelimit_requests_total{job="shop", instance="a", policy="typo", tier="default", outcome="rejected"}
        values: 0x400
      - series: ratelimit_requests_total{job="shop", instance="a", policy="rare", tier="default", outcome="allowed"}
        values: 0x400
      - series: ratelimit_requests_total{job="shop", instance="b", policy="rare", tier="default", outcome="allowed"}
        values: 0x200 1x200
      - series: ratelimit_requests_total{job="shop", instance="a", policy="blocked", tier="default", outcome="allowed"}
        values: 0x400
      - series: ratelimit_requests_total{job="shop", instance="a", policy="blocked", tier="default", outcome="rejected"}
        values: 0+1x400
    alert_rule_test:
      - { alertname: RateLimitSeesNoTraffic, eval_time: 5h, exp_alerts: [] }
      - alertname: RateLimitSeesNoTraffic
        eval_time: 6h30m
        exp_alerts:
          - exp_labels: { severity: info, job: shop, policy: typo }
            exp_annotations:
              summary: Policy typo of shop has seen no request for 6 hours
              description: >-
                Its paths may match nothing, its mode may be off, or its method may only be called from within its own bean.

  - name: evictions alert while they are recent, and a restart is not one
    interval: 1m
    input_series:
      - series: ratelimit_evictions_total{job="shop", instance="a", policy="api"}
        values: 0x5 40x30
      - series: ratelimit_evictions_total{job="shop", instance="a", policy="restarted"}
        values: 7x5 0x30
    alert_rule_test:
      - { alertname: RateLimitEvictsLiveState, eval_time: 4m, exp_alerts: [] }
      - alertname: RateLimitEvictsLiveState
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, policy: api }
            exp_annotations:
              summary: Policy api of shop is dropping keys that had not recovered
              description: A dropped key starts again with a full allowance. Raise max-keys, or look for a flood of new keys.
      - { alertname: RateLimitEvictsLiveState, eval_time: 20m, exp_alerts: [] }

  - name: an outage alerts for its instance until it is over, and a blip does not
    interval: 1m
    input_series:
      - series: ratelimit_store_degraded{job="shop", instance="a", store="redis"}
        values: 0x9 1x9 0x20
      - series: ratelimit_store_degraded{job="shop", instance="b", store="redis"}
        values: 0x11 1 0x28
    alert_rule_test:
      - { alertname: RateLimitStoreDegraded, eval_time: 9m, exp_alerts: [] }
      - alertname: RateLimitStoreDegraded
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: shop, instance: a, store: redis }
            exp_annotations:
              summary: a of shop is limiting without redis
              description: Limits are not shared while this lasts, and on-store-failure decides what happens to requests.
      - { alertname: RateLimitStoreDegraded, eval_time: 26m, exp_alerts: [] }

  - name: a store that comes and goes alerts
    interval: 1m
    input_series:
      - series: ratelimit_store_degraded{job="shop", instance="a", store="redis"}
        values: 0 1 0 1 0 1 0 1 0 1 0
    alert_rule_test:
      - alertname: RateLimitStoreDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: shop, instance: a, store: redis }
            exp_annotations:
              summary: a of shop is limiting without redis
              description: Limits are not shared while this lasts, and on-store-failure decides what happens to requests.
