{{/* These templates decide whether the chart installs the watchdog's agent. */}}

{{/* This is not empty if the agents' namespace exists and belongs to this release. `helm template` sees no cluster. */}}
{{- define "outlive.ownsTheWatchdogNamespace" -}}
{{- $namespace := lookup "v1" "Namespace" "" (printf "%s-watchdog" .Values.fence.namespace) -}}
{{- $owner := dig "metadata" "annotations" dict $namespace -}}
{{- if and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) -}}
true
{{- end -}}
{{- end }}

{{/* This names the nodes whose watchdog may run. An agent's finalizer is on its Lease for at least that long. */}}
{{- define "outlive.armedNodes" -}}
{{- $nodes := list -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" (printf "%s-watchdog" .Values.fence.namespace) "").items -}}
{{- if has (printf "%s.watchdog.outlive.dev/armed" .metadata.name) (.metadata.finalizers | default list) -}}
{{- $nodes = append $nodes .metadata.name -}}
{{- end -}}
{{- end -}}
{{ join ", " $nodes }}
{{- end }}

{{/* This is "asked" if the values ask for the agent, "in use" if only the cluster does, and otherwise empty. */}}
{{- define "outlive.watchdogReason" -}}
{{- $watchdog := .Values.fence.watchdog -}}
{{- $reason := "" -}}
{{- if and .Values.fence.enabled (eq (toString $watchdog.enabled) "auto") -}}
  {{- if or $watchdog.device $watchdog.devices -}}
    {{- $reason = "asked" -}}
  {{- end -}}
  {{- range (.Values.fence.config | default dict).nodes -}}
    {{- if (. | default dict).watchdog -}}
      {{- $reason = "asked" -}}
    {{- end -}}
  {{- end -}}
  {{- if and (not $reason) (include "outlive.ownsTheWatchdogNamespace" .) -}}
    {{- range (lookup "v1" "Node" "" "").items -}}
      {{- if eq (dig "metadata" "labels" "outlive.dev/watchdog" "" .) "true" -}}
        {{- $reason = "in use" -}}
      {{- end -}}
    {{- end -}}
    {{- if include "outlive.armedNodes" . -}}
      {{- $reason = "in use" -}}
    {{- end -}}
  {{- end -}}
{{- else if and .Values.fence.enabled $watchdog.enabled -}}
  {{- $reason = "asked" -}}
{{- end -}}
{{ $reason }}
{{- end }}
