{{/* These templates hold what the registered webhooks have in common. */}}

{{/*
This says how to call the server, and takes (list $ PATH FAILURE_POLICY). It has no caBundle, not even an empty
one: applying the manifest again would wipe the bundle that outlive-certs or cert-manager set.
*/}}
{{- define "outlive.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {namespace: {{ $root.Release.Namespace | quote }}, name: outlive, port: 8443, path: {{ index . 1 }}}
failurePolicy: {{ last . }}
matchPolicy: Equivalent
sideEffects: NoneOnDryRun
timeoutSeconds: {{ $root.Values.timeoutSeconds }}
{{- end }}

{{/* These are named even while the add-on is off, because fence.yaml can install it later. */}}
{{- define "outlive.addOnNamespaces" -}}
{{ .Values.fence.namespace }},{{ .Values.fence.namespace }}-watchdog
{{- end }}

{{/* The webhook never sees the namespaces in this JSON list. */}}
{{- define "outlive.leftOut" -}}
{{- $addOns := include "outlive.addOnNamespaces" . | splitList "," -}}
{{ concat (list "kube-system" .Release.Namespace) $addOns .Values.excludedNamespaces | uniq | toJson }}
{{- end }}

{{/* The default mode does not apply to the namespaces in this JSON list. */}}
{{- define "outlive.withoutDefault" -}}
{{ concat (include "outlive.leftOut" . | fromJsonArray) (list "kube-public" "kube-node-lease") | uniq | toJson }}
{{- end }}

{{/* This CEL expression says that the request's namespace is at enforce, by its label or by the default mode. */}}
{{- define "outlive.atEnforce" -}}
{{- if eq .Values.defaultMode "enforce" -}}
namespaceObject.metadata.?labels[?'outlive.dev/mode'].orValue(request.namespace in {{ include "outlive.withoutDefault" . }} ? '' : 'enforce') == 'enforce'
{{- else -}}
namespaceObject.metadata.?labels[?'outlive.dev/mode'].orValue('') == 'enforce'
{{- end }}
{{- end }}

{{- define "outlive.optedIn" -}}
namespaceSelector:
  matchExpressions:
    {{- if not .Values.defaultMode }}
    - {key: outlive.dev/mode, operator: Exists}
    {{- end }}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ include "outlive.leftOut" . }}
    - {key: outlive.dev/mode, operator: NotIn, values: [ignore]}
{{- end }}

{{- define "outlive.registrationMetadata" -}}
name: outlive
labels:
  {{- include "outlive.labels" "webhook" | nindent 2 }}
annotations:
  # AKS would otherwise add to each namespaceSelector, and the next apply would conflict with it.
  admissions.enforcer/disabled: "true"
  # The commands and the add-ons read the annotations of outlive.dev, so that they agree with the webhook.
  outlive.dev/add-on-namespaces: {{ include "outlive.addOnNamespaces" . | quote }}
  {{- with .Values.defaultMode }}
  outlive.dev/default-mode: {{ . }}
  {{- end }}
  {{- if .Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/outlive
  {{- end }}
{{- end }}

{{/* Every validating webhook for Pods begins with this rule and this match condition. */}}
{{- define "outlive.ownerlessPods" -}}
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
matchConditions:
  # A controller's Pod is never denied, so it costs the mutating call alone.
  - name: no-controller
    expression: >-
      !has(object.metadata.ownerReferences) ||
      !object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)
{{- end }}

{{/* This CEL expression says that the Pod is meant to keep running, and is no mirror Pod. */}}
{{- define "outlive.longRunning" -}}
(!has(object.spec.restartPolicy) || object.spec.restartPolicy == 'Always') &&
(!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations))
{{- end }}
