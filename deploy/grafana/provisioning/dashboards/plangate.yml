apiVersion: 1
providers:
  - {name: plangate, type: file, options: {path: /etc/grafana/dashboards}}
