apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lpiwatch
spec:
  jobLabel: app.kubernetes.io/name # the alert rules expect the job `lpiwatch`
  selector:
    matchLabels:
      app.kubernetes.io/name: lpiwatch
  podMetricsEndpoints:
    - port: http
      interval: 5s
      authorization:
        credentials: { name: lpiwatch-keys, key: http-token }
