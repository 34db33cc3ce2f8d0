# Prometheus alert rules. List this file under rule_files, and test changes with `promtool test rules alerts-test.yml`.
groups:
  - name: ratelimit
    rules:
      # The second condition keeps one stubborn client on a quiet policy from alerting.
      - alert: RateLimitRefusesMostTraffic
        expr: |
          sum by (job, policy) (rate(ratelimit_requests_total{outcome="rejected"}[5m]))
            / sum by (job, policy) (rate(ratelimit_requests_total[5m])) > 0.5
          and sum by (job, policy) (rate(ratelimit_requests_total[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Policy {{ $labels.policy }} of {{ $labels.job }} refuses {{ $value | humanizePercentage }} of its requests
          description: >-
            The limit is too low, a client is flooding, or all clients share one key, as they do behind a proxy that
            ratelimit.trusted-proxies does not list. /actuator/ratelimits/{{ $labels.policy }} shows the keys.

      - alert: RateLimitSeesNoTraffic
        expr: sum by (job, policy) (rate(ratelimit_requests_total[10m])) == 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: Policy {{ $labels.policy }} of {{ $labels.job }} has seen no request for 6 hours
          description: >-
            Its paths may match nothing, its mode may be off, or its method may only be called from within its own bean.

      - alert: RateLimitEvictsLiveState
        expr: sum by (job, policy) (increase(ratelimit_evictions_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Policy {{ $labels.policy }} of {{ $labels.job }} is dropping keys that had not recovered
          description: A dropped key starts again with a full allowance. Raise max-keys, or look for a flood of new keys.

      # The average, and not the latest value, so that a Redis which comes and goes alerts too.
      - alert: RateLimitStoreDegraded
        expr: avg_over_time(ratelimit_store_degraded[5m]) > 0.3
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is limiting without {{ $labels.store }}"
          description: Limits are not shared while this lasts, and on-store-failure decides what happens to requests.
