{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
value: 1000000
description: Lets outlive find room on the nodes that are left when one dies.
{{- if not (or .Values.certManager.enabled .Values.certificates.priorityClassName) }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive-certs
  labels:
    {{- include "outlive.labels" "certs" | nindent 4 }}
value: 1000000
preemptionPolicy: Never
description: Puts outlive's routine certificate check first in the queue, and evicts nothing for it.
{{- end }}
{{- end }}
