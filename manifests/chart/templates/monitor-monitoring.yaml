{{- if and .Values.monitor.enabled .Values.monitoring.enabled }}
{{- $labels := merge (include "outlive.labels" "monitoring" | fromYaml) (.Values.monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: outlive-monitor
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "outlive.labels" "monitor" | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.monitoring.interval }}}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: outlive-monitor
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "site-alerts.yaml" | trim | nindent 2 }}
{{- end }}
---
# Grafana's sidecar loads what has this label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outlive-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict "grafana_dashboard" "1") $labels) | nindent 4 }}
data:
  outlive.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
