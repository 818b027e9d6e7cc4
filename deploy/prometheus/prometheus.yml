# For the monitoring profile of docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: plangate
    static_configs:
      - targets: ["plangate-1:8080", "plangate-2:8080"]
