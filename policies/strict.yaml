# Denies the shapes that do not come back by themselves and that have a cure, and changes that use up the room to fail over.
# Only a policy can exempt.
# Use it with: kubectl label namespace NAME outlive.dev/policy=strict
apiVersion: v1
kind: ConfigMap
metadata:
  name: strict
  namespace: outlive-system
data:
  policy.yaml: |
    version: 1
    rules:
      bare-pod: deny
      never-evicted: deny
      rwo-recreate: deny
      rwo-rolling: deny
      pinned-to-node: deny
      no-failover-capacity: deny
    annotationExemptions: false
