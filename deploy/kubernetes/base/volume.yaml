# The journal (704 MB at most, by default) and the cache of compiled kernels.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lpiwatch
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
