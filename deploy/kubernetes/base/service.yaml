apiVersion: v1
kind: Service
metadata:
  name: lpiwatch
spec:
  # A pod is ready only once samples flow, so its sender must reach it before then.
  publishNotReadyAddresses: true
  ports:
    - { name: iq, port: 7555, targetPort: iq }
    - { name: messages, port: 7556, targetPort: messages }
    - { name: http, port: 7580, targetPort: http }
