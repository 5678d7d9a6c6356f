apiVersion: 1
providers:
  - name: outlast
    type: file
    options:
      path: /var/lib/grafana/dashboards
