{{/* These rules read all that a forecast and a scan need. The template takes the verbs, as a YAML list. */}}
{{- define "outlive.readerRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, pods, replicationcontrollers, resourcequotas, limitranges, services, persistentvolumes, persistentvolumeclaims]
  verbs: {{ . }}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: {{ . }}}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: {{ . }}}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: {{ . }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ . }}}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments, storageclasses, csidrivers, csinodes], verbs: {{ . }}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: {{ . }}}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: {{ . }}}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: {{ . }}}
- {apiGroups: [traefik.io], resources: [ingressroutes], verbs: {{ . }}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: {{ . }}
- {apiGroups: [longhorn.io], resources: [replicas, settings], verbs: {{ . }}}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: {{ . }}}
- {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: {{ . }}}
# These ConfigMaps hold the fencer's reports. Its namespace may not exist, so no Role can be made there.
- {apiGroups: [""], resources: [configmaps], resourceNames: [outlive-fence-state, outlive-fence-replicas], verbs: [get]}
{{- end }}
