apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers]
    verbs: [list, watch]
  # The webhook names the workload when it warns about a claim that is applied after that workload.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # The webhook keeps the requests of each Pod, to tell whether a change leaves room to fail over.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # The webhook lists these for one namespace, when its label is set or a rollout could hang. It caches none.
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  # Where Longhorn frees a dead node's Pods, the warnings that it cures become notes.
  - {apiGroups: [longhorn.io], resources: [settings], resourceNames: [node-down-pod-deletion-policy], verbs: [list]}
  # The webhook reads the fencer's reports, if there are any. The warnings that the fencer cures become notes.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-replicas], verbs: [get]}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # The webhook watches its own certificate, and serves it as soon as it exists.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [outlive-tls]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive}
subjects:
  - {kind: ServiceAccount, name: outlive, namespace: {{ .Release.Namespace | quote }}}
