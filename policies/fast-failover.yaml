# For wired clusters with room to spare: Pods leave soon after their node is marked, and replicas prefer separate nodes.
# Use it with: kubectl label namespace NAME outlive.dev/policy=fast-failover
apiVersion: v1
kind: ConfigMap
metadata:
  name: fast-failover
  namespace: outlive-system
data:
  policy.yaml: |
    version: 1
    tolerations:
      stateless: {notReady: 10, unreachable: 10}
      stateful: {notReady: 20, unreachable: 20}
    spreadReplicas: true
