{{- $labels := include "outlive.labels" "roles" }}
{{- range $role := list "reader" "on-call" }}
---
# This role is for people. The chart binds nobody to it: see docs/node-down.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-{{ $role }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- include "outlive.readerRules" "[get, list]" | nindent 2 }}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
  # The commands read the policies, and the record of outages.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  # outlive status creates a Pod in a dry run.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-probe], verbs: [create, patch]}
  {{- if eq $role "on-call" }}
  # The commands release a node, end a controller's back-off, and tune Pods.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [patch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [patch]}
  # outlive drill finds the other API servers, because the node may run the one in the kubeconfig.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
  {{- end }}
{{- end }}
