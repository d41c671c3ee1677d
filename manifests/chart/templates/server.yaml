{{- $port := .Values.port | int }}
{{- $metricsPort := .Values.metricsPort | int }}
{{- if eq $port $metricsPort }}
{{- fail "port and metricsPort must differ" }}
{{- end }}
{{- if and .Values.hostNetwork (has 10250 (list $port $metricsPort)) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another port or metricsPort" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
spec:
  selector:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    # A new Pod cannot share its ports with an old one, and there may be no spare node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "outlive.labels" "webhook" | nindent 6 }}
  template:
    metadata:
      {{- include "outlive.podMetadata" (list . "webhook") | nindent 6 }}
    spec:
      serviceAccountName: outlive
      priorityClassName: {{ include "outlive.priorityClass" . | quote }}
      {{- /* The webhook leaves a dead node at once, so that it serves again before the Pods that it tunes are replaced.
      A node that only says NotReady may be restarting its runtime, and gets a moment. */}}
      {{- include "outlive.podSettingsWithoutPriority" (merge (dict "notReadySeconds" "15" "unreachableSeconds" "0") .) | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      # This is only a preference, so that one node can run every replica.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "outlive.labels" "webhook" | nindent 14 }}
      containers:
        - name: webhook
          command: [/outlive]
          args:
            - serve
            - --listen=[::]:{{ $port }}
            - --probe-listen=[::]:{{ $metricsPort }}
            - --tls-secret=outlive-tls
            - --node-name=$(NODE_NAME)
            {{- if .Values.fence.enabled }}
            - --fence-namespace={{ .Values.fence.namespace }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            {{- if .Values.keepConnections }}
            - --keep-connections
            {{- end }}
            {{- with .Values.defaultMode }}
            - --default-mode={{ . }}
            {{- end }}
            {{- if .Values.audit }}
            - --audit
            {{- end }}
          {{- include "outlive.containerSettings" . | nindent 10 }}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: https, containerPort: {{ $port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          {{- include "outlive.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "outlive.labels" "webhook" | nindent 6 }}
