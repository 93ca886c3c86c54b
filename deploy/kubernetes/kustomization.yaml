# One instance for each receiver. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - receivers/north
  - receivers/south
  # - monitoring # with the Prometheus Operator
images:
  - name: lpiwatch
    newName: lpiwatch # where you pushed it
    newTag: 0.1.0
