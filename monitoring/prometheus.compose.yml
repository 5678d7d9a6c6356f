# For the observability profile of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The name resolves to every replica of the service.
  - job_name: outlast
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
