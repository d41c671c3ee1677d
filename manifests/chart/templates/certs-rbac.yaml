{{- if not .Values.certManager.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlive-certs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outlive-certs
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [outlive]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: outlive-certs
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outlive-certs}
subjects:
  - {kind: ServiceAccount, name: outlive-certs, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlive-certs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [outlive-tls]
    verbs: [get, update]
  # RBAC cannot limit create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # The ServiceAccount owns the Secret, so that uninstalling removes both.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [outlive-certs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlive-certs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlive-certs}
subjects:
  - {kind: ServiceAccount, name: outlive-certs, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
