{{- if not .Values.certManager.enabled }}
{{- /*
A Job's template is immutable, so a changed one needs a new name. Changed registrations need a new
run too: a webhook that was just added has no caBundle.
*/}}
{{- $pod := include "outlive.certsPod" . }}
{{- $registrations := include (print .Template.BasePath "/registrations.yaml") . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: outlive-certs-{{ print $pod $registrations | sha256sum | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  template:
    {{- $pod | nindent 4 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: outlive-certs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  schedule: {{ .Values.certificates.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # A run that is stuck must not hold back the next.
      activeDeadlineSeconds: 300
      template:
        {{- $pod | nindent 8 }}
{{- end }}
