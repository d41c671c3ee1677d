{{- if .Values.certManager.enabled }}
{{- $hours := mul .Values.certificates.validDays 24 }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  secretName: outlive-tls
  secretTemplate:
    labels:
      {{- include "outlive.labels" "certs" | nindent 6 }}
  dnsNames:
    - outlive.{{ .Release.Namespace }}.svc
    - outlive.{{ .Release.Namespace }}.svc.cluster.local
  duration: {{ $hours }}h0m0s
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "outlive-ca") | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: outlive-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  ca: {secretName: outlive-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: outlive-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  isCA: true
  commonName: outlive-ca
  secretName: outlive-ca
  secretTemplate:
    labels:
      {{- include "outlive.labels" "certs" | nindent 6 }}
  # The CA is renewed with a third left, which must outlast the last certificate that it signed.
  duration: {{ max 87600 (mul $hours 3) }}h0m0s
  # With the same key, a renewed CA still verifies the pair that running servers hold.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: outlive-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: outlive-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
