groups:
  - name: frescor
    rules:
      - alert: FrescorHitRatioLow
        expr: >
          sum by (job) (rate(frescor_reads_total{tier!="source"}[5m]))
            / sum by (job) (rate(frescor_reads_total[5m])) < 0.8
          and sum by (job) (rate(frescor_reads_total[5m])) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Only {{ $value | humanizePercentage }} of reads hit the cache.
          description: Run `frescor tune` to see which fields miss, and why.

      - alert: FrescorLatencyHigh
        expr: >
          histogram_quantile(0.99,
            sum by (job, le) (rate(frescor_request_duration_seconds_bucket{outcome!="bypass"}[5m]))
          ) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The p99 of cached queries is {{ $value | humanizeDuration }}.
          description: The load times on the dashboard show which loader is slow.

      # A replica's own memory is meant to fill. Its evictions say when it is too small.
      - alert: FrescorRedisMemoryHigh
        expr: >
          max by (job) (frescor_memory_bytes{store="redis"} / frescor_memory_limit_bytes) > 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Redis uses {{ $value | humanizePercentage }} of its memory.
          description: Raise maxmemory or add a shard. `frescor size` estimates the need.

      # Every replica reports the same Redis, hence max. An evicted response costs no query.
      - alert: FrescorEvictionsHigh
        expr: max by (job, store) (rate(frescor_evictions_total{store!="responses"}[5m])) > 100
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.store }} store evicts {{ $value | humanize }} items a second.
          description: Raise CACHE_MEMORY for entries, or maxmemory for Redis.

      # Summed, so that moving between the two states does not restart the wait.
      - alert: FrescorBreakerOpen
        expr: sum by (job, instance) (frescor_breaker_state{state=~"open|recovering"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} is serving without Redis.'
          description: Its log gives the cause. It reconnects by itself.

      - alert: FrescorInvalidationLagHigh
        expr: >
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(frescor_invalidation_lag_seconds_bucket[5m]))
          ) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Writes take {{ $value | humanizeDuration }} to reach {{ $labels.instance }}.
          description: Look for long transactions, a slow Postgres, or a replica short of CPU.

      - alert: FrescorOutboxFailing
        expr: frescor_outbox_failing > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot read the outbox.'
          description: It learns of writes only through Redis. Check its connection to Postgres.

      - alert: FrescorTableSuspended
        expr: max by (job, table) (frescor_table_suspended) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Nothing that reads the table {{ $labels.table }} is being cached.
          description: Its changes could go unseen. The log and the live page say what to run.

      - alert: FrescorCdnPurgeFailing
        expr: max by (job, target) (frescor_cdn_purge_failing) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Purges do not reach {{ $labels.target }}, which may be serving old answers.
          description: The log gives the cause, such as an expired token. Purges are retried.

      - alert: FrescorSheddingLoad
        expr: sum by (job, source) (rate(frescor_shed_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Loads of {{ $labels.source }} are being refused.
          description: Misses arrive faster than the database answers them.

      - alert: FrescorAuditViolation
        expr: sum by (job) (increase(frescor_audits_total{verdict="violation"}[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The cache served a value that its source had replaced.
          description: The log names the loader. It lacks a tag, or its table lacks triggers.
