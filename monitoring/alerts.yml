# Each alert has a runbook under its name in docs/reference/runbooks.md. The thresholds are starting points.
#
# A ratio also needs a count, so that one failure on a quiet night wakes nobody. An alert on a single event also looks
# for a series that is new, since increase() does not see a series' first sample.
groups:
  - name: outlast
    rules:
      - alert: OutlastNoWorkers
        expr: |
          (max by (task_queue) (max_over_time(outlast_workers[1h])) > 0 unless on (task_queue) outlast_workers > 0)
          or on () absent(outlast_workers > 0)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker reports for {{ or $labels.task_queue "any task queue" }}.

      - alert: OutlastWorkBacklog
        expr: |
          histogram_quantile(0.95, sum by (task_queue, le) (rate(outlast_activity_queue_seconds_bucket[5m]))) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Work on {{ $labels.task_queue }} waits over 10 s for a worker.

      - alert: OutlastTurnsFailing
        expr: |
          (sum by (agent, variant) (increase(outlast_turns_total{outcome!~"answered|cancelled|blocked"}[10m])) >= 5)
          / sum by (agent, variant) (increase(outlast_turns_total[10m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the turns of {{ $labels.agent }} ({{ $labels.variant }}) fail."

      - alert: OutlastModelFailing
        expr: |
          (sum by (model) (increase(outlast_model_attempts_total{outcome=~"throttled|unavailable|malformed|rejected"}[10m])) >= 10)
          / sum by (model) (increase(outlast_model_attempts_total[10m])) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} fail."

      - alert: OutlastModelAccessDenied
        expr: |
          sum by (model) (
            increase(outlast_model_attempts_total{outcome="auth"}[15m]) > 0
            or (outlast_model_attempts_total{outcome="auth"} > 0 unless outlast_model_attempts_total offset 15m)
          )
        labels: { severity: critical }
        annotations:
          summary: A worker has no access to {{ $labels.model }}.

      - alert: OutlastModelSlow
        expr: |
          histogram_quantile(0.95, sum by (model, le) (rate(outlast_model_duration_seconds_bucket[10m]))) > 60
          and sum by (model) (increase(outlast_model_duration_seconds_count[10m])) >= 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One reply in twenty from {{ $labels.model }} takes over a minute.

      - alert: OutlastToolFailing
        expr: |
          (sum by (agent, tool) (increase(outlast_calls_total{status="error"}[10m])) >= 5)
          / sum by (agent, tool) (increase(outlast_calls_total{status=~"ok|error|unknown"}[10m])) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.agent }} to {{ $labels.tool }} fail."

      - alert: OutlastUnknownOutcome
        expr: |
          sum by (agent, tool) (
            increase(outlast_calls_total{status="unknown"}[15m]) > 0
            or (outlast_calls_total{status="unknown"} > 0 unless outlast_calls_total offset 15m)
            or increase(outlast_requests_total{kind="unknown"}[15m]) > 0
            or (outlast_requests_total{kind="unknown"} > 0 unless outlast_requests_total offset 15m)
          )
        labels: { severity: critical }
        annotations:
          summary: A call of {{ $labels.agent }} to {{ $labels.tool }} may or may not have taken effect.

      - alert: OutlastInvalidCalls
        expr: |
          (sum by (agent, variant) (increase(outlast_calls_total{status="invalid"}[30m])) >= 10)
          / sum by (agent, variant) (increase(outlast_calls_total[30m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.agent }} ({{ $labels.variant }}) are invalid."

      - alert: OutlastRequestsExpiring
        expr: |
          sum by (agent, tool, kind) (
            increase(outlast_decisions_total{verdict="expired"}[1h]) > 0
            or (outlast_decisions_total{verdict="expired"} > 0 unless outlast_decisions_total offset 1h)
          )
        labels: { severity: warning }
        annotations:
          summary: Nobody answered a request of {{ $labels.agent }} for {{ $labels.tool }} in time.

      - alert: OutlastCallsHandedBack
        expr: sum by (agent, tool) (rate(outlast_handed_back_total[5m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Workers have disagreed on {{ $labels.tool }} of {{ $labels.agent }} for half an hour.

      # It stays quiet until there is a day to compare with.
      - alert: OutlastCostSpike
        expr: |
          (sum by (agent) (increase(outlast_model_cost_total[1h])) > 1)
          > 5 * sum by (agent) (increase(outlast_model_cost_total[1d] offset 1h)) / 24
          and on (agent) count_over_time(outlast_model_cost_total[1h] offset 1d)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent }} spent over five times its usual hour."
