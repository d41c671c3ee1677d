# Turns bare Pods into Deployments. It needs the add-on manifests/rewrite.yaml.
# Use it with: kubectl label namespace NAME outlive.dev/policy=rewrite
apiVersion: v1
kind: ConfigMap
metadata:
  name: rewrite
  namespace: outlive-system
data:
  policy.yaml: |
    version: 1
    rules:
      bare-pod: rewrite
