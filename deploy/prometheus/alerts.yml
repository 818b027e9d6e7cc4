groups:
  - name: plangate
    rules:
      - alert: PlangateCallerRefused
        # Without --metrics-identities, each replica's first rank is taken to be the same caller.
        expr: sum by (job, identity) (plangate_top_refusals{identity!=""} or plangate_top_refusals{rank="1"}) / 60 > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.identity "One caller" }} is refused {{ $value | humanize }} times a second.'
          description: The dashboard and the log name the most refused callers, and the limit that refuses each.

      - alert: PlangateSharedBucket
        expr: max by (job) (plangate_shared_buckets) > 0
        labels: {severity: warning}
        annotations:
          summary: Many anonymous clients share one bucket.
          description: The dashboard and the log give the address, and the identity setting that would fix it.

      - alert: PlangateStoreErrors
        expr: sum by (job) (rate(plangate_store_errors_total[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store fails {{ $value | humanize }} calls a second.
          description: Those callers get 503, or what on_store_error says. The log has the cause.

      - alert: PlangateStoreEvictions
        # Every replica sees the same evictions.
        expr: max by (job) (increase(plangate_store_evictions_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis is evicting keys.
          description: An evicted caller gets a fresh limit. Give Redis more memory, or set maxmemory-policy noeviction.

      - alert: PlangateStoreLost
        # Every replica sees the same loss.
        expr: max by (job) (increase(plangate_store_losses_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The store has restarted, failed over or been emptied.
          description: Balances, long limits and operators' bans are rebuilt from the books. Short windows may have started afresh.

      - alert: PlangateStoreRepairs
        expr: sum by (job) (increase(plangate_store_repairs_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The store keeps needing repairs from the books.
          description: Look for evictions, timeouts, or a replica that runs without these books. plangate books check lists the differences.

      - alert: PlangateBooksFailing
        expr: max by (job) (plangate_books_failing) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A replica cannot write to the books.
          description: Known customers are served, and their records wait. Other managed keys get 503, as do calls that cost money once too many wait. The log has the cause.

      - alert: PlangateBooksBehind
        expr: max by (job) (plangate_books_waiting) > 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanize }} calls and sums wait for the books on one replica.'
          description: The database is down or too slow. Reports and balances lag, and calls that cost money get 503 once too many wait.

      - alert: PlangateCallsLost
        expr: sum by (job) (increase(plangate_lost_calls_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Calls were recorded as lost.
          description: A replica or an Envoy died while it followed them. Each is billed for what had passed until then, and has the basis lost.

      - alert: PlangateReplicaLost
        expr: sum by (job) (increase(plangate_lost_replicas_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A replica has stopped writing to the books without shutting down.
          description: If it was killed, up to a second of its requests that cost no money is missing from the sums.

      - alert: PlangateLookupErrors
        expr: sum by (job) (rate(plangate_key_lookups_total{result="error"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Key lookups fail {{ $value | humanize }} times a second.
          description: Callers whose keys are not cached get 503. The log has the cause.

      - alert: PlangateAmountsMissing
        expr: >-
          sum by (job, rule) (rate(plangate_settlements_total{amount="missing"}[10m]))
          / sum by (job, rule) (rate(plangate_settlements_total[10m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the responses under the rule {{ $labels.rule }} state no amount.'
          description: They are charged an estimate or the reserve. Check the rule's charge, and that the API reports usage.

      - alert: PlangateUsageUnpriced
        # The second half sees the first such call, which makes a series that has no increase yet.
        expr: >-
          sum by (job, rule) (increase(plangate_settlements_total{amount="unpriced"}[1h]) > 0
          or plangate_settlements_total{amount="unpriced"} unless plangate_settlements_total{amount="unpriced"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: Calls under the rule {{ $labels.rule }} have used something that has no price.
          description: It was charged at the nearest price, which may be too low. Add its kind, item or tier to the model's price.

      - alert: PlangateSettlementsFailing
        expr: sum by (job) (plangate_unsettled_requests) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} requests that have ended wait to be settled.'
          description: Their reserves stay charged until the store takes the settlements. The log has the cause.

      - alert: PlangateOverloaded
        expr: sum by (job) (rate(plangate_shed_total[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanize }} calls a second are turned away undecided.'
          description: Envoy's failure mode answers them. Add replicas, or find what makes calls slow.

      - alert: PlangateNotificationsStuck
        expr: min by (job) (plangate_notifications_waiting) > 0 and sum by (job) (increase(plangate_notifications_total{result="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} notifications wait for a receiver that fails.'
          description: Each is tried for three days. The log has the cause.

      - alert: PlangateNotificationsLost
        # A replica shows 0 dropped until it has asked the store, so this compares the largest counts.
        expr: >-
          max by (job) (plangate_notifications_dropped) > max by (job) (max_over_time(plangate_notifications_dropped[10m] offset 10m))
          or sum by (job) (increase(plangate_notifications_total{result="abandoned"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Notifications are being lost.
          description: The receiver has failed for three days, or the backlog is full.

      - alert: PlangateReloadFailed
        expr: max by (job, source) (plangate_reload_failing) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.source }} on disk is rejected.
          description: The older one stays in force, but a replica that restarts will not come up. The log has the cause.
