# The ready-made policies of release 0.1.0, as users applied them.
---
# The built-in values, written out as a starting point. Every other policy builds on this one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: default
  namespace: outlive-system
data:
  policy.yaml: |
    version: 1
    # Name only the rules that you change: a level set here also overrides releasesDeadNodes.
    rules: {}
    tolerations:
      stateless: {notReady: 30, unreachable: 30}
      stateful: {notReady: 60, unreachable: 60}
      clusterDefault: 300
      ownerKinds: [ReplicaSet, ReplicationController, StatefulSet]
    cluster:
      releasesDeadNodes: false
    builtinExemptions: true
    annotationExemptions: true
    exemptions: []
---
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
---
# For wired clusters with room to spare: Pods leave soon after their node is marked.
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
---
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
---
# Denies the shapes that do not come back by themselves and that have a cure. Only a policy can exempt.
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
    annotationExemptions: false
