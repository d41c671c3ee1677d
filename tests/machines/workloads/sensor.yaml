apiVersion: v1
kind: Pod
metadata: {name: sensor, labels: {app: sensor}}
spec:
  containers: [{name: app, image: "busybox:lab"}]
