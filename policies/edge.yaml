# For sites with flaky links: a node that is only out of reach probably still runs, so its Pods stay longer.
# Use it with: kubectl label namespace NAME outlive.dev/policy=edge
apiVersion: v1
kind: ConfigMap
metadata:
  name: edge
  namespace: outlive-system
data:
  policy.yaml: |
    version: 1
    rules:
      # Devices tie many edge workloads to their node on purpose.
      pinned-to-node: note
    tolerations:
      stateless: {notReady: 60, unreachable: 600}
      stateful: {notReady: 120, unreachable: 1800}
