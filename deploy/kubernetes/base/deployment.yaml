apiVersion: apps/v1
kind: Deployment
metadata:
  name: lpiwatch
spec:
  # A stream cannot be shared between pods, not even during an update.
  replicas: 1
  strategy:
    type: Recreate
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would begin with LPIWATCH_, as settings do
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: lpiwatch
          image: lpiwatch
          envFrom:
            - configMapRef:
                name: lpiwatch
          ports:
            - { name: iq, containerPort: 7555 }
            - { name: messages, containerPort: 7556 }
            - { name: http, containerPort: 7580 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 4 # longer than the service needs to replace its own HTTP stage
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: keys, mountPath: /etc/lpiwatch/keys, readOnly: true }
            - { name: state, mountPath: /var/lib/lpiwatch, subPath: journal }
            - { name: state, mountPath: /var/cache/lpiwatch, subPath: cache }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret:
            secretName: lpiwatch-keys
            defaultMode: 288 # 0440
        - name: state
          persistentVolumeClaim:
            claimName: lpiwatch
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
