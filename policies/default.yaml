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
    spreadReplicas: false
    cluster:
      releasesDeadNodes: false
    builtinExemptions: true
    annotationExemptions: true
    exemptions: []
