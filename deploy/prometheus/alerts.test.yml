# promtool test rules deploy/prometheus/alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: a low hit ratio, unless there is hardly any traffic
    interval: 1m
    input_series:
      - series: frescor_reads_total{job="bad", tier="memory"}
        values: 0+790x20
      - series: frescor_reads_total{job="bad", tier="source"}
        values: 0+210x20
      - series: frescor_reads_total{job="good", tier="memory"}
        values: 0+810x20
      - series: frescor_reads_total{job="good", tier="source"}
        values: 0+190x20
      - series: frescor_reads_total{job="idle", tier="memory"}
        values: 0+1x20
      - series: frescor_reads_total{job="idle", tier="source"}
        values: 0+9x20
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="FrescorHitRatioLow", job="bad"}'
            value: 1

  - name: slow queries, but not slow mutations
    interval: 1m
    input_series:
      - series: frescor_request_duration_seconds_bucket{job="bad", outcome="miss", le="0.1"}
        values: 0+980x20
      - series: frescor_request_duration_seconds_bucket{job="bad", outcome="miss", le="0.25"}
        values: 0+1000x20
      - series: frescor_request_duration_seconds_bucket{job="bad", outcome="miss", le="+Inf"}
        values: 0+1000x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="miss", le="0.1"}
        values: 0+995x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="miss", le="0.25"}
        values: 0+1000x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="miss", le="+Inf"}
        values: 0+1000x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="bypass", le="0.1"}
        values: 0+0x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="bypass", le="0.25"}
        values: 0+1000x20
      - series: frescor_request_duration_seconds_bucket{job="good", outcome="bypass", le="+Inf"}
        values: 0+1000x20
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="FrescorLatencyHigh", job="bad"}'
            value: 1

  - name: a full Redis, but not a full replica or a Redis with no limit
    interval: 1m
    input_series:
      - series: frescor_memory_bytes{job="bad", store="redis"}
        values: 86+0x20
      - series: frescor_memory_limit_bytes{job="bad", store="redis"}
        values: 100+0x20
      - series: frescor_memory_bytes{job="good", store="redis"}
        values: 84+0x20
      - series: frescor_memory_limit_bytes{job="good", store="redis"}
        values: 100+0x20
      - series: frescor_memory_bytes{job="good", store="entries"}
        values: 100+0x20
      - series: frescor_memory_limit_bytes{job="good", store="entries"}
        values: 100+0x20
      - series: frescor_memory_bytes{job="unlimited", store="redis"}
        values: 999+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="FrescorRedisMemoryHigh", job="bad"}'
            value: 1

  - name: evictions, with a shared Redis counted once
    interval: 1m
    input_series:
      - series: frescor_evictions_total{job="bad", store="entries"}
        values: 0+6600x20
      - series: frescor_evictions_total{job="good", store="responses"}
        values: 0+60000x20
      - series: frescor_evictions_total{job="good", instance="a", store="redis"}
        values: 0+5400x20
      - series: frescor_evictions_total{job="good", instance="b", store="redis"}
        values: 0+5400x20
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="FrescorEvictionsHigh", job="bad", store="entries"}'
            value: 1

  - name: a breaker that stays open through a failed recovery, but not a blip
    interval: 1m
    input_series:
      - series: frescor_breaker_state{job="bad", instance="a", state="open"}
        values: 0 1 0 0
      - series: frescor_breaker_state{job="bad", instance="a", state="recovering"}
        values: 0 0 1 0
      - series: frescor_breaker_state{job="good", instance="b", state="open"}
        values: 0 1 0 0
      - series: frescor_breaker_state{job="good", instance="c", state="none"}
        values: 1 1 1 1
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: '{alertname="FrescorBreakerOpen", job="bad", instance="a"}'
            value: 1
      - expr: *firing
        eval_time: 3m
        exp_samples: []

  - name: lagging invalidation
    interval: 1m
    input_series:
      - series: frescor_invalidation_lag_seconds_bucket{job="bad", le="0.25"}
        values: 0+90x20
      - series: frescor_invalidation_lag_seconds_bucket{job="bad", le="1"}
        values: 0+100x20
      - series: frescor_invalidation_lag_seconds_bucket{job="bad", le="+Inf"}
        values: 0+100x20
      - series: frescor_invalidation_lag_seconds_bucket{job="good", le="0.25"}
        values: 0+100x20
      - series: frescor_invalidation_lag_seconds_bucket{job="good", le="1"}
        values: 0+100x20
      - series: frescor_invalidation_lag_seconds_bucket{job="good", le="+Inf"}
        values: 0+100x20
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - labels: '{alertname="FrescorInvalidationLagHigh", job="bad"}'
            value: 1

  - name: an unreadable outbox
    interval: 1m
    input_series:
      - series: frescor_outbox_failing{job="bad"}
        values: 0 1 1 0
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: '{alertname="FrescorOutboxFailing", job="bad"}'
            value: 1
      - expr: *firing
        eval_time: 3m
        exp_samples: []

  - name: a suspended table, and purges that go on failing
    interval: 1m
    input_series:
      - series: frescor_table_suspended{job="bad", table="posts"}
        values: 0 1 1 0
      - series: frescor_cdn_purge_failing{job="bad", target="Fastly"}
        values: 0 1 1 0
      - series: frescor_cdn_purge_failing{job="good", target="Fastly"}
        values: 0 1 0 0
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: '{alertname="FrescorTableSuspended", job="bad", table="posts"}'
            value: 1
          - labels: '{alertname="FrescorCdnPurgeFailing", job="bad", target="Fastly"}'
            value: 1
      - expr: *firing
        eval_time: 3m
        exp_samples: []

  - name: shedding that goes on
    interval: 1m
    input_series:
      - series: frescor_shed_total{job="bad", source="event"}
        values: 0+30x5
      - series: frescor_shed_total{job="good", source="event"}
        values: 0 30 30 30 30 30
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - labels: '{alertname="FrescorSheddingLoad", job="bad", source="event"}'
            value: 1

  - name: one violation, but no other verdict
    interval: 1m
    input_series:
      - series: frescor_audits_total{job="bad", verdict="violation"}
        values: 0 0 1+0x20
      - series: frescor_audits_total{job="good", verdict="raced"}
        values: 0+5x22
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: '{alertname="FrescorAuditViolation", job="bad"}'
            value: 1
      - expr: *firing
        eval_time: 20m
        exp_samples: []
