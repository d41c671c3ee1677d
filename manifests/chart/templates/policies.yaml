{{- range $name, $policy := .Values.policies }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "policy" | nindent 4 }}
data:
  policy.yaml: |
    {{- toYaml $policy | nindent 4 }}
{{- end }}
