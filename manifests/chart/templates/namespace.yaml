{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: outlive
    pod-security.kubernetes.io/enforce: {{ if .Values.hostNetwork }}privileged{{ else }}restricted{{ end }}
{{- end }}
