# A Deployment that needs the USB stick of the node n3, and a host in front of it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: zigbee}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: zigbee}}
  template:
    metadata: {labels: {app: zigbee}}
    spec:
      nodeSelector: {kubernetes.io/hostname: n3}
      containers:
        - name: zigbee
          image: zigbee:1
          volumeMounts: [{name: stick, mountPath: /dev/ttyUSB0}]
      volumes: [{name: stick, hostPath: {path: /dev/ttyUSB0, type: CharDevice}}]
---
apiVersion: v1
kind: Service
metadata: {name: zigbee}
spec:
  selector: {app: zigbee}
  ports: [{port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: zigbee}
spec:
  rules:
    - host: zigbee.example.com
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: zigbee, port: {number: 80}}}}]
