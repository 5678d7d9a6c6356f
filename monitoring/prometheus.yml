global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # One target for each `outlast worker --metrics-address 9464`. Each counts only its own work.
  - job_name: outlast
    static_configs:
      - targets: ["127.0.0.1:9464"]
