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

{{- define "outlive.optedIn" -}}
namespaceSelector:
  matchExpressions:
    - {key: outlive.dev/mode, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list "kube-system" .Release.Namespace) .Values.excludedNamespaces | uniq | toJson }}
{{- end }}

{{- define "outlive.registrationMetadata" -}}
name: outlive
labels:
  {{- include "outlive.labels" "webhook" | nindent 2 }}
annotations:
  # AKS would otherwise add to each namespaceSelector, and the next apply would conflict with it.
  admissions.enforcer/disabled: "true"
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
