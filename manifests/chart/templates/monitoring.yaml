{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "outlive.labels" "monitoring" | fromYaml) (.Values.monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  # The alerts select job="outlive".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "outlive.labels" "webhook" | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.monitoring.interval }}}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
