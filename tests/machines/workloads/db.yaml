apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: app
          image: busybox:lab
          command: [/bin/sh, -c]
          args:
            - |
              number=$(tail -n 1 /data/records | cut -d ' ' -f 1)
              while number=$((number + 1)); do
                echo "$number $NODE" >>/data/records
                sync /data/records /data
                sleep 1
              done
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]
