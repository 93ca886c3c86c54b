apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
nameSuffix: -north
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/instance: north
configMapGenerator:
  - name: lpiwatch
    behavior: merge
    literals:
      - LPIWATCH_RECEIVER=north
