apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: page, namespace: plant}
spec:
  rules:
    - host: traefik.kube-system.svc.cluster.local
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: page, port: {number: 80}}}}]
---
apiVersion: v1
kind: Service
metadata: {name: page, namespace: plant}
spec:
  selector: {app: page}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: page, namespace: plant}
spec:
  selector: {matchLabels: {app: page}}
  template:
    metadata: {labels: {app: page}}
    spec:
      containers:
        - name: page
          image: busybox:lab
          command: [/bin/sh, -c, "echo 'The plant is running.' >/index.html && exec /bin/busybox httpd -f -h /"]
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe: {httpGet: {path: /, port: 80}, periodSeconds: 5, timeoutSeconds: 5}
