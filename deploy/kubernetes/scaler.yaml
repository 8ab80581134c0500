apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: redis
spec:
  secretTargetRef:
    - {parameter: password, name: redis, key: password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  # Never none: workers also read agents' results and time plans out, while the request stream is empty.
  minReplicaCount: 2
  maxReplicaCount: 16
  triggers:
    # Decided entries are deleted, so the stream's length is the backlog. Name no consumerGroup: KEDA would then
    # ignore streamLength and count pending entries, which leaves out every request that no worker has read.
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata:
        # KEDA connects from its own namespace.
        address: redis.shunter.svc:6379
        stream: shunter:requests
        # The backlog for one worker: a few seconds of its work.
        streamLength: "1000"
