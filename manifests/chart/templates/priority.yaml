{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: outlive
  labels:
    {{- include "outlive.labels" "webhook" | nindent 4 }}
value: 1000000
description: Lets outlive find room on the nodes that are left when one dies.
{{- end }}
