{{/* What the chart's Pods have in common. */}}

{{/* The labels of a component. They are selectors too, so they hold no version. */}}
{{- define "outlive.labels" -}}
app.kubernetes.io/name: outlive
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "outlive.podSettings" -}}
priorityClassName: {{ .Values.priorityClassName | default "outlive" | quote }}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
{{- end }}

{{- define "outlive.containerSettings" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - {name: OUTLIVE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* One run of outlive-certs, for both the Job and the CronJob. */}}
{{- define "outlive.certsPod" -}}
metadata:
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  serviceAccountName: outlive-certs
  restartPolicy: OnFailure
  {{- include "outlive.podSettings" . | nindent 2 }}
  containers:
    - name: certs
      command: [/outlive-certs]
      args: [--valid-days, {{ .Values.certificates.validDays | quote }}]
      {{- include "outlive.containerSettings" . | nindent 6 }}
      resources:
        {{- toYaml .Values.certificates.resources | nindent 8 }}
{{- end }}
