# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: a caller spread over replicas, and a crowd of lesser ones
    interval: 1m
    input_series:
      - {series: 'plangate_top_refusals{job="spread", instance="a", rank="1"}', values: 180x10}
      - {series: 'plangate_top_refusals{job="spread", instance="b", rank="1"}', values: 180x10}
      - {series: 'plangate_top_refusals{job="crowd", instance="a", rank="1"}', values: 200x10}
      - {series: 'plangate_top_refusals{job="crowd", instance="a", rank="2"}', values: 200x10}
      - {series: 'plangate_top_refusals{job="named", instance="a", rank="1", identity="account:acme"}', values: 240x10}
      - {series: 'plangate_top_refusals{job="named", instance="b", rank="1", identity="192.0.2.1"}', values: 250x10}
      - {series: 'plangate_top_refusals{job="named", instance="b", rank="2", identity="account:acme"}', values: 240x10}
    alert_rule_test:
      - {alertname: PlangateCallerRefused, eval_time: 4m}
      - alertname: PlangateCallerRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: spread}
            exp_annotations:
              summary: One caller is refused 6 times a second.
              description: &refused The dashboard and the log name the most refused callers, and the limit that refuses each.
          - exp_labels: {severity: warning, job: named, identity: "account:acme"}
            exp_annotations: {summary: "account:acme is refused 8 times a second.", description: *refused}

  - name: a shared bucket on one replica
    interval: 1m
    input_series:
      - {series: 'plangate_shared_buckets{job="p", instance="a"}', values: 0 1 0}
      - {series: 'plangate_shared_buckets{job="p", instance="b"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: PlangateSharedBucket, eval_time: 0m}
      - alertname: PlangateSharedBucket
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: Many anonymous clients share one bucket.
              description: The dashboard and the log give the address, and the identity setting that would fix it.
      - {alertname: PlangateSharedBucket, eval_time: 2m}

  - name: an outage alerts, and a blip or an unknown key does not
    interval: 15s
    input_series:
      - {series: 'plangate_store_errors_total{job="down", call="decide"}', values: 0+30x20}
      - {series: 'plangate_store_errors_total{job="blip", call="decide"}', values: 0x8 500x12}
      - {series: 'plangate_key_lookups_total{job="down", result="error"}', values: 0+45x20}
      - {series: 'plangate_key_lookups_total{job="blip", result="unknown"}', values: 0+45x20}
      - {series: 'plangate_shed_total{job="down"}', values: 0+60x20}
      - {series: 'plangate_shed_total{job="blip"}', values: 0x8 500x12}
    alert_rule_test:
      - alertname: PlangateOverloaded
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: down}
            exp_annotations:
              summary: 4 calls a second are turned away undecided.
              description: Envoy's failure mode answers them. Add replicas, or find what makes calls slow.
      - alertname: PlangateStoreErrors
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: down}
            exp_annotations:
              summary: The store fails 2 calls a second.
              description: Those callers get 503, or what on_store_error says. The log has the cause.
      - alertname: PlangateLookupErrors
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: down}
            exp_annotations:
              summary: Key lookups fail 3 times a second.
              description: Callers whose keys are not cached get 503. The log has the cause.

  - name: one eviction, for ten minutes
    interval: 1m
    input_series:
      - {series: 'plangate_store_evictions_total{job="p"}', values: 0 0 1x20}
    alert_rule_test:
      - {alertname: PlangateStoreEvictions, eval_time: 1m}
      - alertname: PlangateStoreEvictions
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: p}
            exp_annotations:
              summary: Redis is evicting keys.
              description: An evicted caller gets a fresh limit. Give Redis more memory, or set maxmemory-policy noeviction.
      - {alertname: PlangateStoreEvictions, eval_time: 13m}

  - name: one call with usage that has no price, for an hour
    interval: 1m
    input_series:
      - {series: 'plangate_settlements_total{job="p", rule="spend", amount="unpriced"}', values: _x5 1x100}
      - {series: 'plangate_settlements_total{job="p", rule="other", amount="reported"}', values: 0+30x105}
    alert_rule_test:
      - alertname: PlangateUsageUnpriced
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: p, rule: spend}
            exp_annotations:
              summary: Calls under the rule spend have used something that has no price.
              description: It was charged at the nearest price, which may be too low. Add its kind, item or tier to the model's price.
      - {alertname: PlangateUsageUnpriced, eval_time: 100m}

  - name: responses with no amount, but not clients that hang up; and settlements that fail
    interval: 1m
    input_series:
      - {series: 'plangate_settlements_total{job="p", rule="tokens", amount="missing"}', values: 0+10x30}
      - {series: 'plangate_settlements_total{job="p", rule="tokens", amount="reported"}', values: 0+30x30}
      - {series: 'plangate_settlements_total{job="p", rule="spend", amount="cut_short"}', values: 0+10x30}
      - {series: 'plangate_unsettled_requests{job="down"}', values: 7x30}
      - {series: 'plangate_unsettled_requests{job="blip"}', values: 0x18 7x12}
    alert_rule_test:
      - alertname: PlangateAmountsMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: p, rule: tokens}
            exp_annotations:
              summary: 25% of the responses under the rule tokens state no amount.
              description: They are charged an estimate or the reserve. Check the rule's charge, and that the API reports usage.
      - alertname: PlangateSettlementsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: down}
            exp_annotations:
              summary: 7 requests that have ended wait to be settled.
              description: Their reserves stay charged until the store takes the settlements. The log has the cause.

  - name: a receiver that is down, one that keeps up, and a full backlog
    interval: 1m
    input_series:
      - {series: 'plangate_notifications_waiting{job="down"}', values: 3x30}
      - {series: 'plangate_notifications_total{job="down", result="failed"}', values: 0+1x30}
      - {series: 'plangate_notifications_waiting{job="busy"}', values: 3x30}
      - {series: 'plangate_notifications_total{job="busy", result="delivered"}', values: 0+9x30}
      - {series: 'plangate_notifications_dropped{job="busy"}', values: 5x7 0 5x22}
      - {series: 'plangate_notifications_dropped{job="full"}', values: 5x14 6x15}
      - {series: 'plangate_notifications_total{job="old", result="abandoned"}', values: 0x14 1x15}
    alert_rule_test:
      - {alertname: PlangateNotificationsStuck, eval_time: 10m}
      - alertname: PlangateNotificationsStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: down}
            exp_annotations:
              summary: 3 notifications wait for a receiver that fails.
              description: Each is tried for three days. The log has the cause.
      - alertname: PlangateNotificationsLost
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: full}
            exp_annotations: &lost
              summary: Notifications are being lost.
              description: The receiver has failed for three days, or the backlog is full.
          - exp_labels: {severity: critical, job: old}
            exp_annotations: *lost

  - name: a store that loses its data
    interval: 1m
    input_series:
      - {series: 'plangate_store_losses_total{job="p"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: PlangateStoreLost, eval_time: 4m}
      - alertname: PlangateStoreLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: The store has restarted, failed over or been emptied.
              description: Balances, long limits and operators' bans are rebuilt from the books. Short windows may have started afresh.
      - {alertname: PlangateStoreLost, eval_time: 20m}

  - name: repairs that go on, and those after one loss
    interval: 1m
    input_series:
      - {series: 'plangate_store_repairs_total{job="p"}', values: 0+3x40}
      - {series: 'plangate_store_repairs_total{job="once"}', values: 0 900x40}
    alert_rule_test:
      - {alertname: PlangateStoreRepairs, eval_time: 20m}
      - alertname: PlangateStoreRepairs
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: The store keeps needing repairs from the books.
              description: Look for evictions, timeouts, or a replica that runs without these books. plangate books check lists the differences.

  - name: books that fail for one replica, and come back
    interval: 1m
    input_series:
      - {series: 'plangate_books_failing{job="p", instance="a"}', values: 0 0 1 1 0}
      - {series: 'plangate_books_failing{job="p", instance="b"}', values: 0x4}
    alert_rule_test:
      - {alertname: PlangateBooksFailing, eval_time: 2m}
      - alertname: PlangateBooksFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: p}
            exp_annotations:
              summary: A replica cannot write to the books.
              description: Known customers are served, and their records wait. Other managed keys get 503, as do calls that cost money once too many wait. The log has the cause.
      - {alertname: PlangateBooksFailing, eval_time: 4m}

  - name: books that fall behind, and books that are only busy
    interval: 1m
    input_series:
      - {series: 'plangate_books_waiting{job="p"}', values: 0 20000x9}
      - {series: 'plangate_books_waiting{job="busy"}', values: 2500x10}
    alert_rule_test:
      - {alertname: PlangateBooksBehind, eval_time: 2m}
      - alertname: PlangateBooksBehind
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: 20k calls and sums wait for the books on one replica.
              description: The database is down or too slow. Reports and balances lag, and calls that cost money get 503 once too many wait.

  - name: calls whose follower died
    interval: 1m
    input_series:
      - {series: 'plangate_lost_calls_total{job="p"}', values: 0x4 20x20}
    alert_rule_test:
      - {alertname: PlangateCallsLost, eval_time: 4m}
      - alertname: PlangateCallsLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: Calls were recorded as lost.
              description: A replica or an Envoy died while it followed them. Each is billed for what had passed until then, and has the basis lost.
      - {alertname: PlangateCallsLost, eval_time: 20m}

  - name: a replica that was killed
    interval: 1m
    input_series:
      - {series: 'plangate_lost_replicas_total{job="p"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: PlangateReplicaLost, eval_time: 4m}
      - alertname: PlangateReplicaLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: p}
            exp_annotations:
              summary: A replica has stopped writing to the books without shutting down.
              description: If it was killed, up to a second of its requests that cost no money is missing from the sums.
      - {alertname: PlangateReplicaLost, eval_time: 20m}

  - name: a bad policy, until it is fixed
    interval: 1m
    input_series:
      - {series: 'plangate_reload_failing{job="p", source="policy"}', values: 0 1 1 1 0}
    alert_rule_test:
      - {alertname: PlangateReloadFailed, eval_time: 1m}
      - alertname: PlangateReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: p, source: policy}
            exp_annotations:
              summary: The policy on disk is rejected.
              description: The older one stays in force, but a replica that restarts will not come up. The log has the cause.
      - {alertname: PlangateReloadFailed, eval_time: 4m}
