apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
nameSuffix: -south
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/instance: south
configMapGenerator:
  - name: lpiwatch
    behavior: merge
    literals:
      - LPIWATCH_RECEIVER=south
