# Its dead Pod vanishes on eviction, which starts the 6-minute forced detach. Do not copy it: on a
# partition, a grace period of 0 lets two copies run.
apiVersion: v1
kind: PersistentVolume
metadata: {name: cache}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.lab.example, volumeHandle: cache}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  volumeName: cache
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: cache
          image: cache:1
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: cache}}]
