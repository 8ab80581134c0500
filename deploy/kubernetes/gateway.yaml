# The HTTP gateway. It speaks plain HTTP, so put an Ingress with TLS in front of it, and expose only /v1.
apiVersion: v1
kind: Service
metadata:
  name: http
spec:
  selector: {app: shunter-gateway}
  ports: [{name: http, port: 80, targetPort: http}]
---
# For Prometheus alone: the name resolves to every gateway.
apiVersion: v1
kind: Service
metadata:
  name: gateway
  labels: {app: shunter-gateway}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: shunter-gateway}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app: shunter-gateway}
  template:
    metadata:
      labels: {app: shunter-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: shunter
          args: [http, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - {name: SHUNTER_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
            - name: SHUNTER_HTTP_TOKEN
              valueFrom:
                secretKeyRef: {name: gateway, key: token}
          envFrom:
            - secretRef: {name: gateway-settings, optional: true}
          ports: [{name: http, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          # Not /readyz: while Redis is away, producers should get the gateway's 503 and not a refused connection.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Keep serving until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shunter-gateway}
