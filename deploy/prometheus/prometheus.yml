global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# To be paged, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: [alertmanager:9093]

scrape_configs:
  - job_name: lpiwatch
    authorization:
      credentials_file: /run/secrets/lpiwatch-token # http-token, from `lpiwatch keys`
    static_configs:
      - targets: [lpiwatch:7580] # one for each receiver
