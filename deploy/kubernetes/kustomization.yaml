apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shunter
resources: [redis.yaml, publisher.yaml, learner.yaml, workers.yaml, scaler.yaml, gateway.yaml]
images:
  # Add `newName` with your registry's name for the image.
  - {name: shunter, newTag: 0.3.0}
