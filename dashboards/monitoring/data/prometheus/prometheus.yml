global:
  # A run that ends waits for one more scrape, so a short interval lets it exit sooner. Keep it at 1m or less.
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: markethall  # the alert rules and the dashboards look for this name
    file_sd_configs:
      - files: [runs.yml]

# Alerts show in Prometheus and on the health dashboard. To be sent them, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]
