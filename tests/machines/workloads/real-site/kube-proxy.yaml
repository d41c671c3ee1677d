apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {app: kube-proxy}}
  template:
    metadata: {labels: {app: kube-proxy}}
    spec:
      serviceAccountName: kube-proxy
      hostNetwork: true
      tolerations: [{operator: Exists, effect: NoExecute}]
      containers:
        - name: kube-proxy
          image: kube-proxy:lab
          command:
            - /kube-proxy
            - --proxy-mode=iptables
            - --cluster-cidr=10.244.0.0/16
            - --hostname-override=$(NODE)
            - --conntrack-max-per-core=0
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe: {httpGet: {path: /livez, port: 10256}, periodSeconds: 5, timeoutSeconds: 5}
