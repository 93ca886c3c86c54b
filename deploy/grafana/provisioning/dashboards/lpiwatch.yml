apiVersion: 1
providers:
  - name: lpiwatch
    type: file
    options:
      path: /etc/grafana/dashboards
