# Runs `shunter learn --follow`. Its volume holds the catalogue's folder, which starts as a copy of the sample.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: learner
spec:
  # A catalogue has one learner.
  replicas: 1
  serviceName: learner
  selector:
    matchLabels: {app: learner}
  template:
    metadata:
      labels: {app: learner}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: first-catalogue
          image: shunter
          command: [sh, -c, "test -d catalog || { cp -R /samples/logistics draft && mv draft catalog; }"]
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/shunter}
      containers:
        - name: learner
          image: shunter
          args: [learn, --follow, --catalog, /var/lib/shunter/catalog]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - {name: SHUNTER_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          # With labelled traffic, it asks the workers' LLM about those rows to fit its weights.
          envFrom:
            - secretRef: {name: worker-settings, optional: true}
          resources:
            requests: {cpu: 250m, memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: *restricted
          volumeMounts:
            - {name: home, mountPath: /var/lib/shunter}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
