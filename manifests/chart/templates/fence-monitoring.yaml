{{- if and .Values.fence.enabled .Values.monitoring.enabled }}
{{- $labels := merge (include "outlive.labels" "monitoring" | fromYaml) (.Values.monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: outlive-fence
  namespace: {{ .Values.fence.namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "outlive.labels" "fence" | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.monitoring.interval }}}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: outlive-fence
  namespace: {{ .Values.fence.namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "fence-alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
