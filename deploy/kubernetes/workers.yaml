# For Prometheus alone: the name resolves to every worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: worker
  labels: {app: shunter-worker}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: shunter-worker}
  ports: [{name: metrics, port: 9464}]
---
# It has no `replicas`, which scaler.yaml sets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: shunter-worker}
  template:
    metadata:
      labels: {app: shunter-worker}
    spec:
      # Longer than SHUNTER_DEADLINE, by which the work in hand has ended.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      # A Service named shunter-metrics would otherwise set SHUNTER_METRICS_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: shunter
          args: [worker]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - {name: SHUNTER_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          envFrom:
            - secretRef: {name: worker-settings, optional: true}
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          # A worker uses one core. A CPU limit would only add throttling to its latency.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/shunter}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shunter-worker}
