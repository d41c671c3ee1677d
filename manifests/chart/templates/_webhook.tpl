{{/* What the registered webhooks have in common. */}}

{{/*
How to call the server; takes (list $ PATH). It has no caBundle, not even an empty one: applying
the manifest again would wipe the bundle that outlive-certs set.
*/}}
{{- define "outlive.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {namespace: {{ $root.Release.Namespace | quote }}, name: outlive, port: 8443, path: {{ last . }}}
failurePolicy: Ignore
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
