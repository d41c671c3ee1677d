{{/* These templates hold what the chart's Pods have in common. */}}

{{/* These labels name a component. They are selectors too, so they hold no version. */}}
{{- define "outlive.labels" -}}
app.kubernetes.io/name: outlive
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* This is a Pod's metadata, and takes (list $ COMPONENT). The chart's labels win, because selectors use them. */}}
{{- define "outlive.podMetadata" -}}
{{- $own := include "outlive.labels" (last .) -}}
{{- $values := (first .).Values -}}
labels:
  {{- $own | nindent 2 }}
  {{- range $key, $value := $values.podLabels }}
  {{- if not (hasKey (fromYaml $own) $key) }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
  {{- end }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "outlive.priorityClass" -}}
{{ .Values.priorityClassName | default "outlive" }}
{{- end }}

{{- define "outlive.podSettings" -}}
priorityClassName: {{ include "outlive.priorityClass" . | quote }}
{{ include "outlive.podSettingsWithoutPriority" . }}
{{- end }}

{{- define "outlive.podSettingsWithoutPriority" -}}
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
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: {{ .notReadySeconds | default "30" }}}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: {{ .unreachableSeconds | default "30" }}}
{{- end }}

{{- define "outlive.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{/* This template ends in env, so that a container can add to that. */}}
{{- define "outlive.containerSettings" -}}
image: {{ include "outlive.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: OUTLIVE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- end }}

{{/* A long-running container that uses these probes must name its --probe-listen port "metrics". */}}
{{- define "outlive.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 3
  failureThreshold: 6
{{- end }}

{{/* The Job and the CronJob both run this Pod. It takes (list $ PRIORITY_CLASS). */}}
{{- define "outlive.certsPod" -}}
{{- $root := first . -}}
metadata:
  {{- include "outlive.podMetadata" (list $root "certs") | nindent 2 }}
spec:
  serviceAccountName: outlive-certs
  restartPolicy: OnFailure
  priorityClassName: {{ last . | quote }}
  {{- include "outlive.podSettingsWithoutPriority" $root | nindent 2 }}
  containers:
    - name: certs
      command: [/outlive-certs]
      args: [--valid-days, {{ $root.Values.certificates.validDays | quote }}]
      {{- include "outlive.containerSettings" $root | nindent 6 }}
      resources:
        {{- toYaml $root.Values.certificates.resources | nindent 8 }}
{{- end }}
