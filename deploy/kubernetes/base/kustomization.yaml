apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - volume.yaml
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: lpiwatch
configMapGenerator:
  - name: lpiwatch
    literals:
      - LPIWATCH_SOURCE=tcp://0.0.0.0:7555
      - LPIWATCH_PUBLISH=tcp://0.0.0.0:7556
      - LPIWATCH_HTTP=0.0.0.0:7580
      - LPIWATCH_KEYS=/etc/lpiwatch/keys
      - LPIWATCH_JOURNAL=/var/lib/lpiwatch/journal.jsonl
      - LPIWATCH_LOG_JSON=true
      - LPIWATCH_WORKERS=2 # a pod sees all of its node's cores, whatever its limit
