{{- $service := .Values.monitor.service | default dict }}
{{- if and .Values.monitor.enabled $service.enabled }}
{{- $labels := include "outlive.labels" "monitor" }}
apiVersion: v1
kind: Service
metadata:
  name: outlive-monitor
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- $labels | nindent 4 }}
  ports:
    - {name: page, port: {{ $service.port | default 8090 }}, targetPort: page}
{{- with $service.allowFrom }}
---
# The page has no login, so this policy says who may reach it. It leaves the metrics open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outlive-monitor
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- $labels | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
    - ports: [{port: 8090}]
      from:
        {{- toYaml . | nindent 8 }}
{{- end }}
{{- end }}
