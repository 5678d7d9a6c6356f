# Apart from the others, since a day of evaluations a minute apart is slow.
rule_files:
  - ../../monitoring/alerts.yml
evaluation_interval: 30m

tests:
  - name: a spike in cost, but not a steady spender, small change, or an agent's first day
    interval: 5m
    input_series:
      - { series: 'outlast_model_cost_total{agent="spike"}', values: 0+0.1x299 30+2x12 }
      - { series: 'outlast_model_cost_total{agent="steady"}', values: 0+5x312 }
      - { series: 'outlast_model_cost_total{agent="cheap"}', values: 0x299 0+0.05x12 }
      - { series: 'outlast_model_cost_total{agent="young"}', values: _x280 0+5x32 }
    alert_rule_test:
      - alertname: OutlastCostSpike
        eval_time: 26h
        exp_alerts:
          - exp_labels: { severity: warning, agent: spike }
            exp_annotations: { summary: spike spent over five times its usual hour. }
