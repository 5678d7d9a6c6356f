# For `promtool test rules`. In each case one series should fire the alert, and its neighbours should not.
rule_files:
  - ../../monitoring/alerts.yml
evaluation_interval: 1m

tests:
  - name: a queue that loses its last worker, and not one that keeps another
    interval: 1m
    input_series:
      - { series: 'outlast_workers{task_queue="main", instance="a"}', values: 1x5 stale }
      - { series: 'outlast_workers{task_queue="main", instance="b"}', values: 1x20 }
      - { series: 'outlast_workers{task_queue="gpu", instance="c"}', values: 1x5 stale }
    alert_rule_test:
      - { alertname: OutlastNoWorkers, eval_time: 7m }
      - alertname: OutlastNoWorkers
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, task_queue: gpu }
            exp_annotations: { summary: No worker reports for gpu. }

  - name: no worker was ever seen
    interval: 1m
    alert_rule_test:
      - alertname: OutlastNoWorkers
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No worker reports for any task queue. }

  - name: a backlog
    interval: 1m
    input_series:
      - { series: 'outlast_activity_queue_seconds_bucket{task_queue="slow", le="10"}', values: 0+5x20 }
      - { series: 'outlast_activity_queue_seconds_bucket{task_queue="slow", le="20"}', values: 0+10x20 }
      - { series: 'outlast_activity_queue_seconds_bucket{task_queue="slow", le="+Inf"}', values: 0+10x20 }
      - { series: 'outlast_activity_queue_seconds_bucket{task_queue="fine", le="10"}', values: 0+10x20 }
      - { series: 'outlast_activity_queue_seconds_bucket{task_queue="fine", le="+Inf"}', values: 0+10x20 }
    alert_rule_test:
      - { alertname: OutlastWorkBacklog, eval_time: 5m }
      - alertname: OutlastWorkBacklog
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, task_queue: slow }
            exp_annotations: { summary: Work on slow waits over 10 s for a worker. }

  - name: failing turns, but not cancelled ones, a few, or a small share
    interval: 1m
    input_series:
      - { series: 'outlast_turns_total{agent="a", variant="new", outcome="answered"}', values: 0+3x20 }
      - { series: 'outlast_turns_total{agent="a", variant="new", outcome="model_failed"}', values: 0+1x20 }
      - { series: 'outlast_turns_total{agent="a", variant="base", outcome="cancelled"}', values: 0+9x20 }
      - { series: 'outlast_turns_total{agent="quiet", variant="base", outcome="budget"}', values: 0+0.2x20 }
      - { series: 'outlast_turns_total{agent="busy", variant="base", outcome="budget"}', values: 0+1x20 }
      - { series: 'outlast_turns_total{agent="busy", variant="base", outcome="answered"}', values: 0+99x20 }
    alert_rule_test:
      - alertname: OutlastTurnsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, agent: a, variant: new }
            exp_annotations: { summary: 25% of the turns of a (new) fail. }

  - name: a model that fails or is slow, but not one whose context overflows
    interval: 1m
    input_series:
      - { series: 'outlast_model_attempts_total{model="m", outcome="throttled"}', values: 0+2x25 }
      - { series: 'outlast_model_attempts_total{model="m", outcome="end"}', values: 0+2x25 }
      - { series: 'outlast_model_attempts_total{model="full", outcome="overflow"}', values: 0+5x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="m", le="60"}', values: 0+1x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="m", le="120"}', values: 0+2x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="m", le="+Inf"}', values: 0+2x25 }
      - { series: 'outlast_model_duration_seconds_count{model="m"}', values: 0+2x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="rare", le="60"}', values: 0x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="rare", le="120"}', values: 0+0.1x25 }
      - { series: 'outlast_model_duration_seconds_bucket{model="rare", le="+Inf"}', values: 0+0.1x25 }
      - { series: 'outlast_model_duration_seconds_count{model="rare"}', values: 0+0.1x25 }
    alert_rule_test:
      - alertname: OutlastModelFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations: { summary: 50% of the requests to m fail. }
      - alertname: OutlastModelSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations: { summary: One reply in twenty from m takes over a minute. }

  - name: a new worker's very first request is denied
    interval: 1m
    input_series:
      - { series: 'outlast_model_attempts_total{model="m", outcome="auth"}', values: _x5 1x30 }
      - { series: 'outlast_model_attempts_total{model="fine", outcome="auth"}', values: _x5 0x30 }
    alert_rule_test:
      - alertname: OutlastModelAccessDenied
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: A worker has no access to m. }
      - { alertname: OutlastModelAccessDenied, eval_time: 25m }

  - name: failing and invalid calls, but not denied ones
    interval: 1m
    input_series:
      - { series: 'outlast_calls_total{agent="a", variant="base", tool="t", status="error"}', values: 0+1x30 }
      - { series: 'outlast_calls_total{agent="a", variant="base", tool="t", status="ok"}', values: 0+1x30 }
      - { series: 'outlast_calls_total{agent="a", variant="base", tool="u", status="denied"}', values: 0+2x30 }
      - { series: 'outlast_calls_total{agent="a", variant="base", tool="(unknown)", status="invalid"}', values: 0+1x30 }
    alert_rule_test:
      - alertname: OutlastToolFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, agent: a, tool: t }
            exp_annotations: { summary: 50% of the calls of a to t fail. }
      - alertname: OutlastInvalidCalls
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, agent: a, variant: base }
            exp_annotations: { summary: 20% of the calls of a (base) are invalid. }

  - name: a single unknown outcome, in an old series, a new one, or a held request
    interval: 1m
    input_series:
      - { series: 'outlast_calls_total{agent="a", tool="old", status="unknown"}', values: 0x19 1x30 }
      - { series: 'outlast_calls_total{agent="a", tool="new", status="unknown"}', values: _x20 1x30 }
      - { series: 'outlast_calls_total{agent="a", tool="fine", status="unknown"}', values: _x20 0x30 }
      - { series: 'outlast_requests_total{agent="a", tool="held", kind="unknown"}', values: _x20 1x30 }
      - { series: 'outlast_requests_total{agent="a", tool="gated", kind="approval"}', values: _x20 1x30 }
    alert_rule_test:
      - { alertname: OutlastUnknownOutcome, eval_time: 19m }
      - alertname: OutlastUnknownOutcome
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: critical, agent: a, tool: old }
            exp_annotations: { summary: A call of a to old may or may not have taken effect. }
          - exp_labels: { severity: critical, agent: a, tool: new }
            exp_annotations: { summary: A call of a to new may or may not have taken effect. }
          - exp_labels: { severity: critical, agent: a, tool: held }
            exp_annotations: { summary: A call of a to held may or may not have taken effect. }
      - { alertname: OutlastUnknownOutcome, eval_time: 40m }

  - name: an expired request, but not a denied one
    interval: 1m
    input_series:
      - { series: 'outlast_decisions_total{agent="a", tool="t", kind="approval", verdict="expired"}', values: 0x4 1x5 }
      - { series: 'outlast_decisions_total{agent="a", tool="u", kind="approval", verdict="denied"}', values: 0+1x10 }
    alert_rule_test:
      - alertname: OutlastRequestsExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, agent: a, tool: t, kind: approval }
            exp_annotations: { summary: Nobody answered a request of a for t in time. }

  - name: a deploy that is stuck, but not one that has finished
    interval: 1m
    input_series:
      - { series: 'outlast_handed_back_total{agent="a", tool="stuck"}', values: 0+1x40 }
      - { series: 'outlast_handed_back_total{agent="a", tool="done"}', values: 0+1x10 10x30 }
    alert_rule_test:
      - alertname: OutlastCallsHandedBack
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, agent: a, tool: stuck }
            exp_annotations: { summary: Workers have disagreed on stuck of a for half an hour. }
