{{- $labels := include "outlive.labels" "roles" }}
{{- range $role := list "reader" "on-call" }}
---
# For people. Nobody is bound to it: see docs/node-down.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-{{ $role }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- include "outlive.readerRules" "[get, list]" | nindent 2 }}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
  # The policies, and the record of outages.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  # The dry run of outlive status.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-probe], verbs: [create, patch]}
  {{- if eq $role "on-call" }}
  # To release a node, to end a controller's back-off, and to tune.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [patch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [patch]}
  {{- end }}
{{- end }}
